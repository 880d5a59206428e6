/* The process that keeps a sandbox's covers in place. It has the power to mount in the sandbox's namespaces
 * and none on the host, and the sandbox cannot see it. */
#include "base/system_calls.h"
#include "netpolicy/guards/guard_process.h"
#include "netpolicy/guards/modes.h"
#include "netpolicy/guards/watches.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/nsfs.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <unistd.h>

struct watcher {
    struct watches watches;
    const fact_vector *facts;
    int sandbox;
    int processes; /* the host's /proc */
    int inner;     /* the sandbox's mount namespace */
    int outer;     /* a mount namespace in which nothing is covered, or -1 */
    int listener;  /* for held calls; or -1 */
};

static const uint64_t capabilities = 1 << CAP_SYS_ADMIN | 1 << CAP_SYS_CHROOT | 1 << CAP_SYS_PTRACE |
                                     1 << CAP_DAC_OVERRIDE | 1 << CAP_KILL | 1 << CAP_FOWNER;

/* `root` is where the command has its root in the sandbox's mount namespace, and `id` is its user. */
static bool enter_sandbox(struct watcher *watcher, const char *root, uid_t id, struct error *error) {
    bool is_root = privilege_is_root();
    AUTO_CLOSE int users = ioctl(watcher->inner, NS_GET_USERNS);
    watcher->processes = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (users < 0 || setns(users, CLONE_NEWUSER) < 0 ||
        (watcher->listener >= 0 &&
         (unshare(CLONE_NEWNS) < 0 ||
          (watcher->outer = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)) < 0)) ||
        setns(watcher->inner, CLONE_NEWNS) < 0 || chroot(root) < 0)
        return fail(error, "the watcher cannot enter the sandbox: %m");
    if ((is_root && !privilege_become(id, error)) || !privilege_drop(capabilities, error))
        return false;
    if (!privilege_set_effective(capabilities, capabilities) ||
        (watcher->watches.inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) < 0)
        return fail(error, "cannot watch the covered files: %m%s",
                    errno == EMFILE ? " (see fs.inotify.max_user_instances)" : "");
    umask(0);
    if (watcher->listener >= 0)
        system_calls_prepare_listener(watcher->listener);
    return system_calls_restrict(FILTER_WATCHER, error);
}

static int remove_covered(struct watcher *watcher, const struct held_call *removal) {
    struct stat status;
    if (!watches_know_name(&watcher->watches, removal->name) ||
        !held_call_find_folder(removal, watcher->processes, &status))
        return HELD_CALL_GOES_ON;
    int folder = watches_give_up_cover(&watcher->watches, &status, removal->name);
    if (folder < 0)
        return HELD_CALL_GOES_ON;
    int outcome =
        setns(watcher->outer, CLONE_NEWNS) == 0 && unlinkat(folder, removal->name, 0) == 0 ? 0 : errno;
    if (setns(watcher->inner, CLONE_NEWNS) < 0)
        guard_give_up(&(struct error){"the watcher cannot return to the sandbox"});
    return outcome;
}

static unsigned sweeper_count(const fact_vector *facts, unsigned before_mount) {
    unsigned count = 0;
    vector_each (fact, facts)
        count += fact->kind == FACT_MOUNT && fact->mount < before_mount;
    return count;
}

static bool is_known(const struct watches *watches, const struct fact *cover) {
    const struct watcher *watcher = CONTAINER_OF(watches, struct watcher, watches);
    return guard_ask(GUARD_PEER + (int)sweeper_count(watcher->facts, cover->mount),
                     &(struct control_message){CONTROL_VOUCH, {slice_of(cover->path)}});
}

static void watch(struct watcher *watcher) {
    struct pollfd watched[] = {
        {watcher->sandbox, POLLIN}, {watcher->listener, POLLIN}, {watcher->watches.inotify, POLLIN}};
    for (int wait = -1; !watched[0].revents || !wait;) {
        struct held_call call;
        poll(watched, COUNT_OF(watched), wait);
        if (watched[1].revents & POLLIN && held_call_receive(watcher->listener, &call))
            held_call_answer(watcher->listener, &call,
                             modes_is_change(&call) ? modes_change(&call, watcher->processes)
                                                    : remove_covered(watcher, &call));
        if (watched[1].revents & POLLHUP)
            watched[1].fd = -1;
        if (watched[2].revents || wait >= 0)
            wait = watches_handle(&watcher->watches);
        if (watcher->watches.notices->counts[NOTICE_FAILED])
            process_signal(watcher->sandbox, SIGKILL);
    }
}

void watcher_run(void) {
    struct arena arena = {0};
    struct notices notices = {0};
    struct buffer storage = {0};
    struct control_message built;
    fact_vector facts = {0};
    struct error error;
    if (!guard_begin("netpolicy-watch", &arena, &facts, &error))
        guard_give_up(&error);
    struct watcher watcher = {.watches = {.record = GUARD_RECORD, .notices = &notices, .is_known = is_known},
                              .facts = &facts,
                              .sandbox = guard_hear_descriptor(),
                              .outer = -1};
    if (!guard_hear(GUARD_LAUNCHER, &storage, &built) ||
        built.descriptor_count < 2) /* from the sandbox's first process */
        guard_end(&notices, true);
    watcher.inner = built.descriptors[0];
    watcher.watches.workshop = built.descriptors[1];
    watcher.listener = built.descriptor_count > 2 ? built.descriptors[2] : -1;
    if (!enter_sandbox(&watcher, arena_copy(&arena, built.fields[0].data, built.fields[0].length),
                       facts_inside_id(&facts), &error))
        guard_give_up(&error);
    vector_each (fact, &facts)
        if (fact->kind == FACT_COVER)
            watches_add(&watcher.watches, fact);
    vector_each (notice, &notices.items)
        if (notice->kind == NOTICE_FAILED) {
            error_set(&error, "%s: %s", notice->path, notice->text);
            guard_give_up(&error);
        }
    control_send(GUARD_LAUNCHER, &(struct control_message){CONTROL_DONE});
    watcher.watches.has_started = true;
    watch(&watcher);
    for (unsigned i = 0; i < sweeper_count(&facts, UINT_MAX); i++)
        close(GUARD_PEER + (int)i);
    guard_end(&notices, !notices.counts[NOTICE_FAILED]);
}
