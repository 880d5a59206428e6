#include "netpolicy/network/applied.h"

#include "base/control.h"
#include "base/file.h"
#include "base/process.h"
#include "base/system.h"
#include "netpolicy/network/guest_guard.h"
#include "netpolicy/network/holder.h"
#include "netpolicy/network/name_service.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <unistd.h>

#define RECORD_FOLDER "/run/netpolicy"
#define OVERRIDE_FOLDER "/etc/netns" /* `ip netns exec` mounts its files over those in /etc */
#define OWN_NAMESPACE "/proc/thread-self/ns/net"

enum {
    HOLDER_EXIT_PATIENCE_MS = 5 * SECONDS,
};

static const struct {
    const char *name;
    const char *content;
} overrides[] = {
    {"hosts", SANDBOX_HOSTS}, {"resolv.conf", SANDBOX_RESOLV_CONF}, {"nsswitch.conf", SANDBOX_NSSWITCH_CONF}};

static char *path_in(const char *folder, const char *name) {
    return memory_format("%s/%s", folder, name);
}

int applied_lock(struct error *error) {
    if (!folder_make(RECORD_FOLDER, 0755, error))
        return -1;
    AUTO_CLOSE int lock = open(RECORD_FOLDER "/.lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock >= 0 && flock(lock, LOCK_EX) == 0)
        return descriptor_take(&lock);
    error_set(error, "cannot lock %s: %m", RECORD_FOLDER);
    return -1;
}

static const char *read_record(struct arena *arena, const char *name, bool *is_interface) {
    AUTO_FREE char *path = path_in(RECORD_FOLDER, name);
    AUTO_BUFFER struct buffer content = {0};
    struct error ignored;
    if (!slice_is_word(slice_of(name), "-_.") || !file_read(path, PATH_MAX, &content, &ignored))
        return NULL;
    *is_interface = slice_has(buffer_slice(&content), 0);
    return arena_format(arena, "%s", buffer_string(&content));
}

network_vector applied_list(struct arena *arena) {
    network_vector networks = {0};
    glob_t found = {0};
    glob(RECORD_FOLDER "/*", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct network network = {arena_format(arena, "%s", strrchr(found.gl_pathv[i], '/') + 1)};
        read_record(arena, network.name, &network.is_interface);
        vector_push(arena, &networks, network);
    }
    globfree(&found);
    return networks;
}

const char *applied_control(struct arena *arena, const char *name) {
    return read_record(arena, name, &(bool){false});
}

pid_t applied_holder(const char *name) {
    AUTO_FREE char *path = path_in(RECORD_FOLDER, name);
    AUTO_CLOSE int record = open(path, O_RDONLY | O_CLOEXEC);
    return holder_find(record);
}

static bool stop_holder(const char *name, struct error *error) {
    pid_t holder = applied_holder(name);
    AUTO_CLOSE int process = holder ? process_open(holder) : -1;
    if (!holder || applied_holder(name) != holder) /* it ended meanwhile, and the pid may be another's */
        return true;
    if (!process_signal(process, SIGKILL) || !process_await_end(process, HOLDER_EXIT_PATIENCE_MS))
        return fail(error, "cannot stop the holder, process %d", holder);
    return true;
}

static int open_namespace(const char *name) {
    AUTO_FREE char *path = path_in(NAMESPACE_FOLDER, name);
    AUTO_CLOSE int namespace = open(path, O_RDONLY | O_CLOEXEC);
    struct statfs status;
    return namespace >= 0 && fstatfs(namespace, &status) == 0 && status.f_type == NSFS_MAGIC
               ? descriptor_take(&namespace)
               : -1;
}

bool applied_enter(const char *name, struct error *error) {
    AUTO_CLOSE int namespace = open_namespace(name);
    if (namespace < 0)
        return fail(error, "the namespace %s/%s is gone; run `netpolicy apply`", NAMESPACE_FOLDER, name);
    return setns(namespace, CLONE_NEWNET) == 0 || fail(error, "cannot enter the network '%s': %m", name);
}

/* The cleanup function for a descriptor of our own network namespace. It returns to that namespace at the end
 * of the scope. */
static void go_back(int *home) {
    if (*home >= 0 && setns(*home, CLONE_NEWNET) < 0)
        abort();
    descriptor_close(home);
}

const port_vector *applied_host_ports(const struct network *network, const struct policy *policy) {
    return &policy_profile(policy, slice_of(network->profile))->host_ports;
}

struct ruleset applied_ruleset(struct arena *arena, const struct network *network,
                               const port_vector *host_ports) {
    struct endpoint place = guest_guard_place(network->name);
    return network->is_interface ? ruleset_for_interface(arena, network->name, &place)
                                 : ruleset_for_namespace(arena, host_ports);
}

bool applied_read_rules(const struct network *network, const struct ruleset *set,
                        struct nftables_state *state, struct error *error) {
    __attribute__((cleanup(go_back))) int home = open(OWN_NAMESPACE, O_RDONLY | O_CLOEXEC);
    if (home < 0)
        return fail(error, "cannot open %s: %m", OWN_NAMESPACE);
    AUTO_CLOSE int nftables =
        network->is_interface || applied_enter(network->name, error) ? nftables_open(error) : -1;
    return nftables >= 0 && nftables_read(nftables, set, state, error);
}

/* As iproute2 does it: the folder is a shared mount, so that other mount namespaces see changes in it. */
static bool name_current_namespace(const char *name, struct error *error) {
    AUTO_FREE char *path = path_in(NAMESPACE_FOLDER, name);
    if (!folder_make(NAMESPACE_FOLDER, 0755, error) || !file_write(path, 0, SLICE(""), error))
        return false;
    if (mount(NULL, NAMESPACE_FOLDER, NULL, MS_SHARED | MS_REC, NULL) < 0 &&
        (mount(NAMESPACE_FOLDER, NAMESPACE_FOLDER, NULL, MS_BIND | MS_REC, NULL) < 0 ||
         mount(NULL, NAMESPACE_FOLDER, NULL, MS_SHARED | MS_REC, NULL) < 0))
        return fail(error, "cannot share %s: %m", NAMESPACE_FOLDER);
    return mount(OWN_NAMESPACE, path, NULL, MS_BIND, NULL) == 0 || fail(error, "cannot mount %s: %m", path);
}

static bool open_listeners_patiently(const struct network *network, struct listeners *listeners,
                                     struct error *error) {
    for (uint64_t start = clock_now();
         !(network->is_interface ? guest_guard_listen(network->name, listeners, error)
                                 : network_open_lasting_listeners(listeners, error));)
        if (!listeners_await_release(start))
            return false;
    return true;
}

/* A new namespace gets its name last, so nobody can enter one that has no rules yet. */
static bool build_namespace(const struct network *network, const struct policy *policy, bool exists,
                            struct listeners *listeners, struct error *error) {
    const char *name = network->name;
    __attribute__((cleanup(go_back))) int home = open(OWN_NAMESPACE, O_RDONLY | O_CLOEXEC);
    if (home < 0 || (!exists && unshare(CLONE_NEWNET) < 0))
        return fail(error, "cannot make a network namespace: %m");
    AUTO_CLOSE int nftables = !exists || applied_enter(name, error) ? nftables_open(error) : -1;
    return nftables >= 0 && network_configure(nftables, applied_host_ports(network, policy), error) &&
           (!listeners || open_listeners_patiently(network, listeners, error)) &&
           (exists || name_current_namespace(name, error));
}

static bool write_overrides(const char *name, struct error *error) {
    AUTO_FREE char *folder = path_in(OVERRIDE_FOLDER, name);
    bool is_written = folder_make(folder, 0755, error);
    for (size_t i = 0; i < COUNT_OF(overrides) && is_written; i++) {
        AUTO_FREE char *path = path_in(folder, overrides[i].name);
        is_written = file_write(path, 0644, slice_of(overrides[i].content), error);
    }
    return is_written;
}

/* `listeners` is NULL if the holder has them already. */
static bool build(const struct network *network, const struct policy *policy, bool exists,
                  struct listeners *listeners, struct error *error) {
    if (!network->is_interface)
        return write_overrides(network->name, error) &&
               build_namespace(network, policy, exists, listeners, error);
    AUTO_CLOSE int nftables = nftables_open(error);
    return nftables >= 0 && guest_guard_separate(nftables, network->name, error) &&
           guest_guard_install(nftables, network->name, error) &&
           (!listeners || open_listeners_patiently(network, listeners, error));
}

static void format_record(const struct network *network, const char *control, struct buffer *out) {
    buffer_append(out, slice_of(control));
    if (network->is_interface) {
        buffer_append_byte(out, 0);
        buffer_append_format(out, "rules=%04x", guest_guard_fingerprint(network->name));
    }
}

static bool has_content(const char *path, struct slice wanted) {
    AUTO_BUFFER struct buffer content = {0};
    struct error ignored;
    return file_read(path, PATH_MAX, &content, &ignored) && slice_equals(buffer_slice(&content), wanted);
}

/* A proxy that answers and lacks the network has refused its holder, such as one of another release. */
static bool is_turned_away(const char *name, const char *control) {
    struct error ignored;
    AUTO_CLOSE int proxy = control_connect(control, &ignored);
    struct control_message watch = {CONTROL_WATCH, {slice_of(name)}};
    return proxy >= 0 && !control_ask(proxy, "the proxy", &watch, &ignored);
}

static bool start_holder(const struct network *network, const char *control,
                         const struct listeners *listeners, const char *record_path, struct error *error) {
    AUTO_CLOSE int record = open(record_path, O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int tables = network->is_interface ? guest_guard_hold(network->name, error) : -1;
    return (tables >= 0 || !network->is_interface) &&
           holder_start(network->name, control, listeners, record, tables, error);
}

bool applied_ensure(const struct network *network, const struct policy *policy, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    const char *name = network->name;
    const char *control = policy->control;
    AUTO_FREE char *record_path = path_in(RECORD_FOLDER, name);
    AUTO_CLOSE int namespace = network->is_interface ? -1 : open_namespace(name);
    bool was_interface = network->is_interface;
    const char *recorded = read_record(&arena, name, &was_interface);
    struct sockaddr_un address;
    if (namespace >= 0 && !recorded)
        return fail(error, "netpolicy did not make %s/%s; delete it, or choose another name",
                    NAMESPACE_FOLDER, name);
    if (was_interface != network->is_interface)
        return fail(
            error,
            "it is applied as another kind of network; choose another name, or run `netpolicy remove` first");
    if (!control_address(control, &address, error))
        return false;
    AUTO_BUFFER struct buffer record = {0};
    format_record(network, control, &record);
    /* The rules are also rebuilt before the holder is replaced, since after a flush the holder's tables are
     * all that guards the interface. */
    if ((namespace >= 0 || was_interface) && applied_holder(name)) {
        if (!build(network, policy, true, NULL, error))
            return false;
        if (has_content(record_path, buffer_slice(&record)) && !is_turned_away(name, control))
            return true;
    }

    struct listeners listeners = {-1, -1};
    bool is_applied = stop_holder(name, error) &&
                      file_write(record_path, 0600, buffer_slice(&record), error) &&
                      build(network, policy, namespace >= 0, &listeners, error) &&
                      start_holder(network, control, &listeners, record_path, error);
    listeners_close(&listeners);
    return is_applied;
}

/* Processes that are still inside keep the namespace, with its rules and no way out. */
static bool remove_namespace(const char *name, struct error *error) {
    AUTO_FREE char *namespace = path_in(NAMESPACE_FOLDER, name);
    AUTO_FREE char *folder = path_in(OVERRIDE_FOLDER, name);
    /* Any of these may be missing already, and the folders may hold files of others. */
    for (size_t i = 0; i < COUNT_OF(overrides); i++) {
        AUTO_FREE char *path = path_in(folder, overrides[i].name);
        unlink(path);
    }
    rmdir(folder);
    rmdir(OVERRIDE_FOLDER);
    umount2(namespace, MNT_DETACH);
    return unlink(namespace) == 0 || errno == ENOENT || fail(error, "cannot delete %s: %m", namespace);
}

bool applied_remove(const struct network *network, struct error *error) {
    AUTO_FREE char *record = path_in(RECORD_FOLDER, network->name);
    if (!stop_holder(network->name, error) ||
        !(network->is_interface ? guest_guard_remove : remove_namespace)(network->name, error))
        return false;
    return unlink(record) == 0 || errno == ENOENT || fail(error, "cannot delete %s: %m", record);
}
