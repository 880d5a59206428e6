#include "netpolicy/runtimes/gvisor.h"

#include "base/file.h"
#include "base/process.h"
#include "netpolicy/limits/limits.h"
#include "netpolicy/network/guest_guard.h"
#include "netpolicy/network/links.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <unistd.h>

#define PRELOAD "/etc/netpolicy-guest.so"
#define RUNSC_PATH "/usr/local/bin:/usr/bin"
#define ORDERS GVISOR_FOLDER "/shown/orders"
#define GUEST_INTERFACE "eth0"

enum {
    NOBODY = 65534,
    PREFIX_LENGTH = 24,
};

static const struct address gate_address = ADDRESS_V4(198, 18, 1, 1);
const char *const gvisor_command[] = {"/usr/bin/env",
                                      "PATH=" RUNSC_PATH,
                                      "runsc",
                                      "--root=" GVISOR_FOLDER "/state",
                                      "--ignore-cgroups",
                                      "run",
                                      "--pid-file=" GVISOR_PID_FILE,
                                      "--bundle=" GVISOR_FOLDER,
                                      "sandbox",
                                      NULL};

bool gvisor_check(const struct guest *guest, bool has_own_network, struct error *error) {
    if (access("/usr/bin/runsc", X_OK) < 0 && access("/usr/local/bin/runsc", X_OK) < 0)
        return fail(error,
                    "--runtime gvisor needs runsc in /usr/bin or /usr/local/bin; Debian's package is runsc");
    if (!has_own_network)
        return fail(error,
                    "gVisor has a network stack of its own, so it cannot join --netns; use --proxy SOCKET");
    if (guest->settings->lists[SETTING_COMMANDS].count)
        return fail(error,
                    "gVisor has no Landlock, so it cannot enforce sandbox.commands; use the native runtime");
    return (guest->host_ports->count <= GUEST_PORT_LIMIT && guest->published->count <= GUEST_PORT_LIMIT) ||
           fail(error, "gVisor takes at most %d host ports, and as many published ones", GUEST_PORT_LIMIT);
}

bool gvisor_add_ids(bool is_started_by_root, struct id_pair pairs[GVISOR_ID_COUNT], struct error *error) {
    struct identity first = {GVISOR_KERNEL_ID, GVISOR_KERNEL_ID};
    _Static_assert(GVISOR_FILES_ID == GVISOR_KERNEL_ID + 1, "two ids in a row");
    if (!is_started_by_root && !namespaces_find_subordinate(&first, error))
        return fail_within(error, "gVisor runs as two users of its own");
    pairs[1] = (struct id_pair){{NOBODY, NOBODY}, first};
    pairs[2] = (struct id_pair){{0, 0}, {first.user + 1, first.group + 1}};
    return true;
}

bool gvisor_build_network(int nftables, struct listeners *listeners, struct error *error) {
    AUTO_CLOSE int gate = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    if (gate < 0 || unshare(CLONE_NEWNET) < 0)
        return fail(error, "cannot make gVisor's network namespace: %m");
    AUTO_CLOSE int guest = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    if (!links_add_pair(GUEST_INTERFACE, GVISOR_GATE, gate) || !links_configure("lo", NULL, 0, NULL) ||
        !links_configure(GUEST_INTERFACE, &gvisor_guest_address, PREFIX_LENGTH, &gate_address) ||
        setns(gate, CLONE_NEWNET) < 0 || !links_configure("lo", NULL, 0, NULL) ||
        !links_configure(GVISOR_GATE, &gate_address, PREFIX_LENGTH, NULL))
        return fail(error, "cannot make gVisor's link to the proxy: %m (the kernel needs the module veth)");
    return guest_guard_install(nftables, GVISOR_GATE, error) &&
           guest_guard_listen(GVISOR_GATE, listeners, error) &&
           (setns(guest, CLONE_NEWNET) == 0 || fail(error, "cannot enter gVisor's network namespace: %m"));
}

extern const struct slice guest_preload; /* the build makes it from preload/ */

bool gvisor_make_files(struct error *error) {
    return folder_make(GVISOR_FOLDER, 0755, error) && file_write(PRELOAD, 0755, guest_preload, error) &&
           file_write("/etc/ld.so.preload", 0644, SLICE(PRELOAD "\n"), error);
}

static void append_mount(struct buffer *out, const char *type, const char *source, const char *target,
                         const char *options) {
    buffer_append_format(out, ",{\"type\":\"%s\",\"options\":[\"nosuid\",\"nodev\"%s],\"source\":", type,
                         options);
    buffer_append_json_text(out, slice_of(source));
    buffer_append(out, SLICE(",\"destination\":"));
    buffer_append_json_text(out, slice_of(target));
    buffer_append_byte(out, '}');
}

/* gVisor caches what it has seen of the root, but checks a separate mount afresh on each use. So each folder
 * that can change is listed as a mount. */
static void append_mounts(const struct guest *guest, struct buffer *out) {
    static const char *const private_folders[] = {"/tmp", "/run", SANDBOX_HOME, SANDBOX_WORKSPACE};
    const char *noexec = guest->settings->amounts[AMOUNT_NOEXEC] == NOEXEC_ON ? ",\"noexec\"" : "";
    buffer_append(out,
                  SLICE("\"mounts\":[{\"type\":\"proc\",\"source\":\"proc\",\"destination\":\"/proc\"}"));
    append_mount(out, "bind", GVISOR_FOLDER "/shown", GVISOR_FOLDER, "");
    append_mount(out, "tmpfs", "tmpfs", "/dev/shm",
                 arena_format(guest->arena, ",\"mode=1777\",\"size=%" PRIu64 "\"%s",
                              limits_private_folder_size(guest->settings), noexec));
    for (size_t i = 0; i < COUNT_OF(private_folders); i++) {
        bool is_replaced = false;
        vector_each (mount, guest->mounts)
            is_replaced |= path_below(mount->target, private_folders[i]) != NULL;
        if (!is_replaced)
            append_mount(out, "bind", private_folders[i], private_folders[i],
                         arena_format(guest->arena, ",\"rbind\"%s", noexec));
    }
    vector_each (mount, guest->mounts)
        if (!mount->is_implied)
            append_mount(out, "bind", mount->target, mount->target,
                         mount->kind == MOUNT_WRITABLE ? ",\"rbind\"" : ",\"rbind\",\"ro\"");
    buffer_append_byte(out, ']');
}

/* An OCI runtime configuration. */
static void append_configuration(const struct guest *guest, struct buffer *out) {
    buffer_append_format(
        out,
        "{\"ociVersion\":\"1.0.2\",\"hostname\":\"sandbox\",\"root\":{\"path\":\"/\",\"readonly\":true},"
        "\"linux\":{\"namespaces\":[{\"type\":\"pid\"},{\"type\":\"mount\"},{\"type\":\"network\",\"path\":"
        "\"/proc/1/ns/net\"}]},"
        "\"process\":{\"terminal\":%s,\"noNewPrivileges\":true,\"user\":{\"uid\":%d,\"gid\":%d},\"cwd\":",
        guest->has_terminal ? "true" : "false", INSIDE_ID, INSIDE_ID);
    buffer_append_json_text(out, slice_of(guest->working_directory));
    buffer_append(
        out, SLICE(",\"args\":[\"" SANDBOX_INIT "\",\"init\",\"" ORDERS_FLAG GVISOR_FOLDER "/orders\"]},"));
    append_mounts(guest, out);
    buffer_append_byte(out, '}');
}

static void copy_ports(const port_vector *ports, uint16_t *list) {
    vector_each (port, ports)
        *list++ = *port;
}

bool gvisor_prepare(const struct guest *guest, struct job_orders job, struct error *error) {
    AUTO_BUFFER struct buffer configuration = {0};
    AUTO_BUFFER struct buffer text = {0};
    struct orders orders = {.role = INIT_GUEST, .job = job};

    copy_ports(guest->host_ports, orders.host_ports);
    copy_ports(guest->published, orders.published);
    append_configuration(guest, &configuration);
    orders_pack(orders, (const char *const *)guest->command, guest->environment, &text);

    if (setresgid(0, 0, 0) < 0 || setresuid(0, 0, 0) < 0 ||
        mount("tmpfs", GVISOR_FOLDER, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755") < 0 ||
        mkdir(GVISOR_FOLDER "/shown", 0755) < 0 || mkdir(GVISOR_FOLDER "/proc", 0700) < 0)
        return fail(error, "cannot prepare gVisor's folder: %m");
    /* runsc takes a file in /proc/sys/net/core as a sign that it was given the host's network, although new
     * kernels have that file in every network namespace, so the folder is covered. The kernel lets runsc
     * mount a /proc only while some /proc is wholly uncovered, so a second one is mounted for that. */
    if (mount("proc", GVISOR_FOLDER "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0 ||
        mount("tmpfs", "/proc/sys/net/core", "tmpfs", MS_RDONLY, NULL) < 0)
        return fail(error, "cannot prepare /proc for gVisor: %m");
    return file_write(GVISOR_FOLDER "/config.json", 0600, buffer_slice(&configuration), error) &&
           file_write(ORDERS, 0644, buffer_slice(&text), error);
}
