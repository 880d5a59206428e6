#include "netpolicy/host/ids.h"

#include "base/file.h"

#include <pwd.h>
#include <unistd.h>

enum {
    /* Root's images get these, which lie above the ranges that useradd and systemd hand out. */
    FIRST_ID_FOR_ROOT = 0x7e000001,
    TABLE_SIZE_LIMIT = 1 << 24,
};

static bool is_caller(struct slice owner, const struct passwd **account) {
    uint64_t number = 0;
    if (slice_to_number(owner, UINT32_MAX, &number))
        return number == geteuid();
    if (!*account)
        *account = getpwuid(geteuid());
    return *account && slice_equals(owner, slice_of((*account)->pw_name));
}

static bool find_range(const char *path, unsigned wanted, const struct passwd **account, unsigned *first,
                       struct error *error) {
    AUTO_BUFFER struct buffer text = {0};
    if (!file_read_optional_text(path, TABLE_SIZE_LIMIT, &text, error))
        return false;
    for (struct slice rest = buffer_slice(&text); rest.length;) {
        struct slice line = slice_take_until(&rest, '\n');
        struct slice owner = slice_take_until(&line, ':');
        uint64_t start = 0;
        uint64_t count = 0;
        if (slice_to_number(slice_take_until(&line, ':'), UINT32_MAX, &start) &&
            slice_to_number(slice_trim(line), UINT32_MAX, &count) && count >= wanted &&
            is_caller(owner, account)) {
            *first = (unsigned)start;
            return true;
        }
    }
    return fail(error, "%s has no ids for you; root adds them with `usermod --add-subuids --add-subgids`",
                path);
}

bool ids_find_subordinate(unsigned count, struct identity *first, struct error *error) {
    const struct passwd *account = NULL;
    return find_range("/etc/subuid", count, &account, &first->user, error) &&
           find_range("/etc/subgid", count, &account, &first->group, error);
}

/* In a container, our own user namespace may lack the range. */
static bool range_exists(const char *map_path, uint64_t first) {
    AUTO_BUFFER struct buffer map = {0};
    struct error ignored;
    if (!file_read(map_path, TABLE_SIZE_LIMIT, &map, &ignored))
        return false;
    for (struct slice rest = buffer_slice(&map); rest.length;) {
        uint64_t columns[3] = {0}; /* inside, outside and count */
        for (size_t i = 0; i < COUNT_OF(columns); i++)
            slice_to_number(slice_take_word(&rest, " \n"), UINT32_MAX, &columns[i]);
        if (columns[0] <= first && first + IDS_FOR_IMAGE <= columns[0] + columns[2])
            return true;
    }
    return false;
}

static bool find_first(bool is_root, struct identity *first) {
    struct error ignored;
    *first = (struct identity){FIRST_ID_FOR_ROOT, FIRST_ID_FOR_ROOT};
    if (!is_root) {
        if (access(USER_MAP_HELPER, X_OK) < 0 ||
            !ids_find_subordinate(IDS_FOR_GVISOR + IDS_FOR_IMAGE, first, &ignored))
            return false;
        first->user += IDS_FOR_GVISOR;
        first->group += IDS_FOR_GVISOR;
    }
    return range_exists("/proc/self/uid_map", first->user) &&
           range_exists("/proc/self/gid_map", first->group);
}

struct image_ids ids_for_images(void) {
    bool is_root = privilege_is_root();
    struct identity root = {is_root ? SANDBOX_ID : geteuid(), is_root ? SANDBOX_ID : getegid()};
    struct identity first;
    return find_first(is_root, &first) ? (struct image_ids){root, first, IDS_FOR_IMAGE}
                                       : (struct image_ids){root};
}

size_t ids_pairs(const struct image_ids *ids, struct id_pair pairs[IMAGE_PAIR_LIMIT]) {
    pairs[0] = (struct id_pair){{0, 0}, ids->root};
    if (!ids->count)
        return 1;
    pairs[1] = (struct id_pair){{1, 1}, ids->first, ids->count - 1};
    return 2;
}
