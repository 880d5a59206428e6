#include "init/owners.h"

#include "base/folder.h"
#include "base/system.h"
#include "init/members.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    TABLE_SIZE_LIMIT = 16 * 1024 * 1024,
    SEARCH_MS = 200,
    /* The columns of /proc/net/tcp and its like. */
    COLUMN_LOCAL = 1,
    COLUMN_STATE = 3,
    COLUMN_INODE = 9,
    COLUMN_COUNT,
};

#define STATE_LISTENING "0A"

/* Returns how many open sockets in the table have the port, and sets `inode` to the last one's. */
static size_t find_sockets(const char *path, const char *port_suffix, uint64_t *inode) {
    AUTO_BUFFER struct buffer table = {0};
    size_t count = 0;
    folder_read_file(AT_FDCWD, path, TABLE_SIZE_LIMIT, &table); /* without IPv6 its tables are missing */
    for (struct slice rest = buffer_slice(&table); rest.length;) {
        struct slice line = slice_take_until(&rest, '\n');
        struct slice columns[COLUMN_COUNT];
        uint64_t number = 0;
        for (size_t i = 0; i < COLUMN_COUNT; i++)
            columns[i] = slice_take_word(&line, " ");
        if (slice_ends_with(columns[COLUMN_LOCAL], slice_of(port_suffix)) &&
            !slice_equals(columns[COLUMN_STATE], SLICE(STATE_LISTENING)) &&
            slice_to_number(columns[COLUMN_INODE], UINT64_MAX, &number) && number && number != *inode) {
            *inode = number;
            count++;
        }
    }
    return count;
}

static bool has_open(const char *process, struct slice wanted, uint64_t deadline) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int folder = folder_open(AT_FDCWD, arena_format(&arena, "/proc/%s/fd", process));
    if (folder < 0)
        return false;
    entry_vector descriptors = folder_list(&arena, folder);
    for (size_t i = 0; i < descriptors.count && clock_now() < deadline; i++) {
        char target[32];
        ssize_t length = readlinkat(folder, descriptors.items[i].name, target, sizeof target);
        if (length > 0 && slice_equals(wanted, (struct slice){target, (size_t)length}))
            return true;
    }
    return false;
}

uint64_t owners_find(struct slice protocol, uint16_t port) {
    AUTO_ARENA struct arena arena = {0};
    uint64_t deadline = clock_now() + SEARCH_MS;
    const char *table = slice_equals(protocol, SLICE("udp")) ? "/proc/net/udp" : "/proc/net/tcp";
    const char *suffix = arena_format(&arena, ":%04X", port);
    uint64_t inode = 0;
    size_t count = find_sockets(table, suffix, &inode);
    if (count + find_sockets(arena_format(&arena, "%s6", table), suffix, &inode) != 1)
        return OWNER_UNKNOWN;
    struct slice wanted = slice_of(arena_format(&arena, "socket:[%" PRIu64 "]", inode));
    entry_vector processes = {0};
    folder_read_path(&arena, "/proc", &processes);
    for (size_t i = processes.count; i-- > 0 && clock_now() < deadline;) { /* the newest is the likeliest */
        const char *name = processes.items[i].name;
        uint64_t process = 0;
        if (slice_to_number(slice_of(name), INT32_MAX, &process) && has_open(name, wanted, deadline))
            return members_job_of((pid_t)process);
    }
    return OWNER_UNKNOWN;
}
