#include "base/process.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FIRST_FREE_DESCRIPTOR = 3
};

static void arrange_descriptors(posix_spawn_file_actions_t *actions, const int *descriptors, int count) {
    /* The descriptors are first copied above every source and target, so that none is overwritten on the way.
     */
    int parking = FIRST_FREE_DESCRIPTOR + count;
    for (int i = 0; i < count; i++)
        parking = descriptors[i] >= parking ? descriptors[i] + 1 : parking;
    for (int i = 0; i < count; i++)
        posix_spawn_file_actions_adddup2(actions, descriptors[i], parking + i);
    for (int i = 0; i < count; i++)
        posix_spawn_file_actions_adddup2(actions, parking + i, FIRST_FREE_DESCRIPTOR + i);
    posix_spawn_file_actions_addclosefrom_np(actions, FIRST_FREE_DESCRIPTOR + count);
    posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
}

pid_t process_spawn(const char *path, const char *const *arguments, char *const *environment,
                    const int *descriptors, size_t descriptor_count, struct error *error) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    arrange_descriptors(&actions, descriptors, (int)descriptor_count);

    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

    pid_t pid = -1;
    errno = posix_spawn(&pid, path, &actions, &attributes, (char *const *)arguments, environment);
    if (errno) {
        error_set(error, "cannot start %s: %m", path);
        pid = -1;
    }
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return pid;
}

int process_wait(pid_t pid) {
    int status = W_EXITCODE(EXIT_FAILURE, 0);
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return status;
}

int process_open(pid_t pid) {
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

bool process_signal(int process, int number) {
    return syscall(SYS_pidfd_send_signal, process, number, NULL, 0) == 0;
}

bool process_await_end(int process, int limit_ms) {
    return TEMP_FAILURE_RETRY(poll(&(struct pollfd){process, POLLIN}, 1, limit_ms)) == 1;
}

void process_close_all_but(const int *kept, size_t count) {
    for (unsigned from = FIRST_FREE_DESCRIPTOR, next = 0; next != INT_MAX; from = next + 1) {
        next = INT_MAX;
        for (size_t i = 0; i < count; i++)
            if (kept[i] >= (int)from && kept[i] < (int)next)
                next = (unsigned)kept[i];
        if (next > from)
            close_range(from, next - 1, 0);
    }
}

void process_allow_most_files(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

void process_lower_limit(int resource, uint64_t limit) {
    struct rlimit now;
    if (getrlimit(resource, &now) == 0)
        limit = now.rlim_cur < limit ? now.rlim_cur : limit;
    setrlimit(resource, &(struct rlimit){limit, limit});
}

static struct rlimit original_core_limit;

/* An exec makes a process dumpable again, but keeps its limit on core files. That limit is 1 and not 0: the
 * kernel pipes a dump to a handler such as apport even at 0, starts no handler at 1, and writes no file that
 * small. */
void process_forbid_dumps(void) {
    prctl(PR_SET_DUMPABLE, 0);
    getrlimit(RLIMIT_CORE, &original_core_limit);
    setrlimit(
        RLIMIT_CORE,
        &(struct rlimit){1, original_core_limit.rlim_max}); /* this fails harmlessly if the hard limit is 0 */
}

uint64_t process_original_core_limit(void) {
    return original_core_limit.rlim_cur;
}

void process_fill_standard_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) != stream)
            abort();
}

bool privilege_is_root(void) {
    if (geteuid() != 0)
        return false;
    AUTO_BUFFER struct buffer map = {0};
    struct error ignored;
    if (!file_read("/proc/self/uid_map", 65536, &map, &ignored))
        return true;
    char *rest = (char *)buffer_string(&map);
    unsigned long columns[4]; /* inside, outside, count, and the start of a second line */
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        columns[i] = strtoul(rest, &rest, 10);
    return columns[1] == 0 || columns[2] > 1 || columns[3] != 0;
}

bool privilege_become_user(struct identity identity, struct error *error) {
    if (prctl(PR_SET_KEEPCAPS, 1) < 0 || setgroups(0, NULL) < 0 ||
        setresgid(identity.group, identity.group, identity.group) < 0 ||
        setresuid(identity.user, identity.user, identity.user) < 0)
        return fail(error, "cannot become user %u: %m", identity.user);
    return true;
}

bool privilege_become(uid_t id, struct error *error) {
    return privilege_become_user((struct identity){id, id}, error);
}

static bool access_capabilities(long call, struct __user_cap_data_struct data[2]) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    return syscall(call, &header, data) == 0;
}

bool privilege_set_effective(uint64_t effective, uint64_t permitted) {
    struct __user_cap_data_struct data[2] = {
        {.effective = (uint32_t)effective, .permitted = (uint32_t)permitted},
        {.effective = (uint32_t)(effective >> 32), .permitted = (uint32_t)(permitted >> 32)},
    };
    return access_capabilities(SYS_capset, data);
}

/* Without CAP_SETPCAP this drops nothing. That is safe, since with no_new_privs an exec gains no capability.
 */
static void narrow_bounds(uint64_t kept) {
    for (int capability = 0;
         capability < 64 && ((kept >> capability & 1) || prctl(PR_CAPBSET_DROP, capability) == 0);
         capability++)
        continue;
}

static bool drop_permitted(uint64_t kept, struct error *error) {
    struct __user_cap_data_struct left[2] = {0};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || !privilege_set_effective(0, kept) ||
        !access_capabilities(SYS_capget, left))
        return fail(error, "cannot drop capabilities: %m");
    if (((uint64_t)left[1].permitted << 32 | left[0].permitted) != kept || left[0].effective ||
        left[1].effective || (geteuid() != 0 && setuid(0) == 0))
        return fail(error, "privilege remained after it was dropped");
    return true;
}

bool privilege_drop(uint64_t kept, struct error *error) {
    narrow_bounds(0);
    return drop_permitted(kept, error);
}

bool privilege_keep(uint64_t kept, struct error *error) {
    narrow_bounds(kept);
    return drop_permitted(kept, error) &&
           (privilege_set_effective(kept, kept) || fail(error, "cannot keep capabilities: %m"));
}
