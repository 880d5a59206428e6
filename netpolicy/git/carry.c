#include "netpolicy/git/carry.h"

#include "base/error.h"
#include "netpolicy/git/index.h"
#include "netpolicy/git/packed_refs.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#define RESCUED ".from-sandbox"

enum {
    LOCK_TRIES = 50,
    LOCK_RETRY_MS = 20,
};

static const struct index_owner owner_inside = {INSIDE_ID, INSIDE_ID};

struct crossing {
    const struct shadow *shadow;
    struct shadow_part *part;
    int real;
    int copy;
    enum carry_turn turn;
    bool has_new_submodule;
};

static void note_submodule(const struct index_entry *entry, void *context) {
    struct crossing *crossing = context;
    crossing->has_new_submodule |=
        entry->is_submodule && !table_get(&crossing->part->submodules, NULL, entry->path);
}

/* With a HEAD that it cannot read, git would try the checkout itself as a repository. */
static bool is_head(struct slice text) {
    size_t digits = 0;
    while (digits < text.length && ascii_hex_value(text.data[digits]) >= 0)
        digits++;
    return digits == 40 || digits == 64 || slice_equals(slice_first(text, 10), SLICE("ref: refs/"));
}

static bool may_come_out(struct crossing *crossing, const char *name, struct slice content) {
    crossing->has_new_submodule = false;
    if (strcmp(name, "index") == 0)
        return git_index_read(content, crossing->part->hash_size, note_submodule, crossing) &&
               (crossing->turn == CARRY_LAST_AFTER_SWEEP || !crossing->has_new_submodule);
    return strcmp(name, "HEAD") != 0 || is_head(content);
}

static void remember(struct shadow_part *part, const char *name, struct slice content) {
    if (strcmp(name, "packed-refs") != 0)
        return;
    buffer_clear(&part->packed_refs);
    buffer_append(&part->packed_refs, content);
}

static bool carry_out(struct crossing *crossing, const char *name, struct carried *now, bool has_conflict) {
    static const char *const essential[] = {"HEAD", "index", "packed-refs", NULL};
    if (!now->copy.inode)
        return name_is_listed(essential, name) || stamp_remove_file(crossing->real, name, &now->real);
    AUTO_BUFFER struct buffer inside = {0};
    struct stat status;
    if (!folder_load_file(crossing->copy, name, GIT_INDEX_SIZE_LIMIT, &inside, &status))
        return false;
    if (!may_come_out(crossing, name, buffer_slice(&inside))) {
        errno = EINVAL;
        return false;
    }
    if (strcmp(name, "index") == 0)
        git_index_change_owner(&inside, crossing->part->hash_size, owner_inside, crossing->shadow->owner);
    /* Each side has deleted the loose copies of the refs that it packed. */
    AUTO_BUFFER struct buffer outside = {0};
    AUTO_BUFFER struct buffer merged = {0};
    bool is_merged = has_conflict && strcmp(name, "packed-refs") == 0 &&
                     folder_read_file(crossing->real, name, GIT_INDEX_SIZE_LIMIT, &outside);
    if (is_merged)
        packed_refs_merge(buffer_slice(&crossing->part->packed_refs), buffer_slice(&inside),
                          buffer_slice(&outside), &merged);
    if (!stamp_replace_file(crossing->real, name, buffer_slice(is_merged ? &merged : &inside), &status,
                            &now->real))
        return false;
    remember(crossing->part, name, buffer_slice(&inside));
    if (is_merged) /* so that it goes in next */
        now->real = (struct stamp){0};
    return true;
}

static bool carry_in(const struct crossing *crossing, const char *name, struct carried *now) {
    AUTO_BUFFER struct buffer content = {0};
    struct stat status;
    if (!now->real.inode)
        return stamp_remove_file(crossing->copy, name, &now->copy);
    if (!folder_load_file(crossing->real, name, GIT_INDEX_SIZE_LIMIT, &content, &status))
        return errno == ENOENT;
    if (strcmp(name, "index") == 0)
        git_index_change_owner(&content, crossing->part->hash_size, crossing->shadow->owner, owner_inside);
    if (!stamp_replace_file(crossing->copy, name, buffer_slice(&content), &status, &now->copy))
        return false;
    remember(crossing->part, name, buffer_slice(&content));
    return true;
}

static bool carry_one(struct crossing *crossing, const char *name, struct carried *last) {
    struct carried now = {stamp_of(crossing->real, name), stamp_of(crossing->copy, name)};
    bool has_real_changed = stamps_differ(now.real, last->real);
    bool is_carried = true;
    if (stamps_differ(now.copy, last->copy))
        is_carried = carry_out(crossing, name, &now, has_real_changed);
    else if (has_real_changed && crossing->turn == CARRY_WHILE_RUNNING)
        is_carried = carry_in(crossing, name, &now);
    if (is_carried)
        *last = now;
    return is_carried;
}

static bool carry_for_the_last_time(struct crossing *crossing, const char *name, struct carried *last) {
    for (int tries = 1; !carry_one(crossing, name, last); tries++) {
        if (errno == EEXIST && tries < LOCK_TRIES) {
            poll(NULL, 0, LOCK_RETRY_MS);
            continue;
        }
        const char *cause = errno == EINVAL ? "it is damaged, or not safe for git to read" : strerror(errno);
        AUTO_FREE char *rescued = memory_format("%s" RESCUED, name);
        if (errno == EEXIST && renameat(crossing->copy, name, crossing->real, rescued) == 0)
            cause = "git outside holds its lock; it is beside it, ending in " RESCUED;
        log_line("cannot bring the sandbox's %s%s/%s out: %s", crossing->shadow->path, crossing->part->path,
                 name, cause);
        return false;
    }
    return true;
}

bool carry_data_files(struct shadow *shadow, enum carry_turn turn) {
    bool is_carried = true;
    vector_each (part, &shadow->parts) {
        AUTO_CLOSE int real = shadow_open(shadow->real, part->path);
        AUTO_CLOSE int copy = shadow_open(shadow->copy, part->path);
        struct crossing crossing = {shadow, part, real, copy, turn};
        for (size_t i = 0; i < GIT_DATA_FILE_COUNT && real >= 0 && copy >= 0; i++)
            is_carried &= turn == CARRY_WHILE_RUNNING
                              ? carry_one(&crossing, git_data_files[i], &part->carried[i])
                              : carry_for_the_last_time(&crossing, git_data_files[i], &part->carried[i]);
    }
    return is_carried;
}
