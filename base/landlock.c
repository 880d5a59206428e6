#include "base/landlock.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Newer than Debian 12's headers. */
enum {
    ACCESS_TRUNCATE = 1 << 14,
    ACCESS_DEVICE_IOCTL = 1 << 15,
    ACCESS_UNIX_SOCKET = 1 << 16,
    SCOPE_SOCKETS_AND_SIGNALS = 3,
    SCOPE_ABI = 6,
};

static uint64_t known_access(void) {
    int abi = landlock_abi();
    return (ACCESS_TRUNCATE - 1) | (abi >= 3 ? ACCESS_TRUNCATE : 0) | (abi >= 5 ? ACCESS_DEVICE_IOCTL : 0) |
           (abi >= LANDLOCK_SOCKETS_ABI ? ACCESS_UNIX_SOCKET : 0);
}

int landlock_abi(void) {
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    return abi < LANDLOCK_LEAST_ABI ? 0 : (int)abi;
}

int landlock_new(struct error *error) {
    const uint64_t handled[] = {known_access(), 0,
                                landlock_abi() >= SCOPE_ABI ? SCOPE_SOCKETS_AND_SIGNALS : 0};
    int rules = (int)syscall(SYS_landlock_create_ruleset, handled, sizeof handled, 0);
    if (rules < 0)
        error_set(error, "cannot use Landlock: %m");
    return rules;
}

bool landlock_allow(int rules, const char *path, unsigned access, struct error *error) {
    AUTO_CLOSE int place = open(path, O_PATH | O_CLOEXEC);
    return landlock_allow_open(rules, place, path, access, error);
}

bool landlock_allow_open(int rules, int place, const char *path, unsigned access, struct error *error) {
    const uint64_t reading = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
    const uint64_t never = ACCESS_UNIX_SOCKET | LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK;
    const uint64_t of_files = LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE |
                              LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TRUNCATE | ACCESS_DEVICE_IOCTL |
                              ACCESS_UNIX_SOCKET;
    struct stat status;
    if (place < 0 || fstat(place, &status) < 0)
        return errno == ENOENT || fail(error, "cannot give access to %s: %m", path);
    uint64_t allowed =
        (access & LANDLOCK_RUN ? LANDLOCK_ACCESS_FS_EXECUTE : 0) | (access & LANDLOCK_READ ? reading : 0) |
        (access & LANDLOCK_CONNECT ? ACCESS_UNIX_SOCKET : 0) |
        (access & LANDLOCK_WRITE ? known_access() & ~(reading | never | LANDLOCK_ACCESS_FS_EXECUTE) : 0);
    struct landlock_path_beneath_attr rule = {allowed & (S_ISDIR(status.st_mode) ? allowed : of_files),
                                              place};
    return syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0 ||
           errno == EBADFD || fail(error, "cannot give access to %s: %m", path);
}

bool landlock_enforce(int rules, struct error *error) {
    return syscall(SYS_landlock_restrict_self, rules, 0) == 0 ||
           fail(error, "cannot enforce the Landlock rules: %m");
}
