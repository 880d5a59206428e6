#include "netpolicy/runtimes/gvisor.h"

#include "base/file.h"
#include "base/json_writer.h"
#include "base/process.h"
#include "netpolicy/host/ids.h"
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
#define ORDERS GVISOR_FOLDER "/shown/orders"
#define MOUNT_OPTIONS "nosuid,nodev"
#define GUEST_INTERFACE "eth0"
/* The same as IMAGE_CAPABILITIES. */
#define ROOTS_CAPABILITIES                                                            \
    "[\"CAP_CHOWN\",\"CAP_DAC_OVERRIDE\",\"CAP_FOWNER\",\"CAP_FSETID\",\"CAP_KILL\"," \
    "\"CAP_SETGID\",\"CAP_SETUID\"]"

enum {
    NOBODY = 65534,
    PREFIX_LENGTH = 24,
};

static const struct address gate_address = ADDRESS_V4(198, 18, 1, 1);
const char *const gvisor_command[] = {
    RUNSC_WORDS, "run", "--pid-file=" GVISOR_PID_FILE, "--bundle=" GVISOR_FOLDER, GVISOR_CONTAINER, NULL};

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
    if (!is_started_by_root && !ids_find_subordinate(IDS_FOR_GVISOR, &first, error))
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

bool gvisor_make_files(guest_file_writer *write_file, struct error *error) {
    return folder_make(GVISOR_FOLDER, 0755, error) && write_file(PRELOAD, 0755, guest_preload, error) &&
           write_file("/etc/ld.so.preload", 0644, SLICE(PRELOAD "\n"), error);
}

/* `options` has commas between them. */
static void write_mount(struct json_writer *json, const char *type, const char *source, const char *target,
                        const char *options) {
    json_begin_object(json);
    json_write_string(JSON_KEY(json, "type"), type);
    json_begin_array(JSON_KEY(json, "options"));
    for (struct slice rest = slice_of(options), option; (option = slice_take_word(&rest, ",")).length;)
        json_write_text(json, option);
    json_end_array(json);
    json_write_string(JSON_KEY(json, "source"), source);
    json_write_string(JSON_KEY(json, "destination"), target);
    json_end_object(json);
}

static void write_bind(struct json_writer *json, const struct guest *guest, const char *path,
                       const char *options) {
    write_mount(json, "bind", arena_format(guest->arena, "%s%s", guest->has_image ? IMAGE_ROOT : "", path),
                path, arena_format(guest->arena, MOUNT_OPTIONS ",rbind%s", options));
}

static void write_private_folder(struct json_writer *json, const struct guest *guest, const char *path,
                                 const char *options) {
    vector_each (mount, guest->mounts)
        if (path_below(mount->target, path))
            return;
    write_bind(json, guest, path, options);
}

/* gVisor caches what it has seen of the root, but checks a separate mount afresh on each use. So each folder
 * that can change is listed as a mount. */
static void write_mounts(struct json_writer *json, const struct guest *guest) {
    static const char *const private_folders[] = {"/run", SANDBOX_HOME, SANDBOX_WORKSPACE, NULL};
    const char *noexec = guest->settings->amounts[AMOUNT_NOEXEC] == NOEXEC_ON ? ",noexec" : "";
    json_begin_array(json);
    write_mount(json, "proc", "proc", "/proc", "");
    write_mount(json, "bind", GVISOR_FOLDER "/shown", GVISOR_FOLDER, MOUNT_OPTIONS);
    write_mount(json, "tmpfs", "tmpfs", "/dev/shm",
                arena_format(guest->arena, MOUNT_OPTIONS ",mode=1777,size=%" PRIu64 "%s",
                             limits_private_folder_size(guest->settings), noexec));
    write_private_folder(json, guest, "/tmp", noexec);
    for (const char *const *folder = guest->has_image ? image_private_folders : private_folders;
         *folder && !guest->has_writable_root; folder++)
        write_private_folder(json, guest, *folder, noexec);
    vector_each (mount, guest->mounts)
        if (!mount->is_implied)
            write_bind(json, guest, mount->target, mount->kind == MOUNT_WRITABLE ? "" : ",ro");
    json_end_array(json);
}

static void write_process(struct json_writer *json, const struct guest *guest) {
    json_begin_object(json);
    json_write_boolean(JSON_KEY(json, "terminal"), guest->has_terminal);
    json_write_boolean(JSON_KEY(json, "noNewPrivileges"), true);
    json_begin_object(JSON_KEY(json, "user"));
    json_write_number(JSON_KEY(json, "uid"), guest->has_image ? 0 : INSIDE_ID);
    json_write_number(JSON_KEY(json, "gid"), guest->has_image ? 0 : INSIDE_ID);
    json_end_object(json);
    if (guest->has_image)
        json_write_raw(JSON_KEY(json, "capabilities"),
                       SLICE("{\"bounding\":" ROOTS_CAPABILITIES ",\"effective\":" ROOTS_CAPABILITIES
                             ",\"permitted\":" ROOTS_CAPABILITIES "}"));
    json_write_string(JSON_KEY(json, "cwd"), guest->working_directory);
    json_begin_array(JSON_KEY(json, "args"));
    json_write_string(json, SANDBOX_INIT);
    json_write_string(json, "init");
    json_write_string(json, ORDERS_FLAG GVISOR_FOLDER "/orders");
    json_end_array(json);
    json_end_object(json);
}

/* An OCI runtime configuration. */
static void write_configuration(struct json_writer *json, const struct guest *guest) {
    json_begin_object(json);
    json_write_string(JSON_KEY(json, "ociVersion"), "1.0.2");
    json_write_string(JSON_KEY(json, "hostname"), "sandbox");
    json_begin_object(JSON_KEY(json, "root"));
    json_write_string(JSON_KEY(json, "path"), guest->has_image ? IMAGE_ROOT : "/");
    json_write_boolean(JSON_KEY(json, "readonly"), !guest->has_writable_root);
    json_end_object(json);
    json_write_raw(JSON_KEY(json, "linux"), SLICE("{\"namespaces\":[{\"type\":\"pid\"},{\"type\":\"mount\"},"
                                                  "{\"type\":\"network\",\"path\":\"/proc/1/ns/net\"}]}"));
    write_process(JSON_KEY(json, "process"), guest);
    write_mounts(JSON_KEY(json, "mounts"), guest);
    json_end_object(json);
}

static void copy_ports(const port_vector *ports, uint16_t *list) {
    vector_each (port, ports)
        *list++ = *port;
}

bool gvisor_prepare(const struct guest *guest, struct job_orders job, struct error *error) {
    AUTO_BUFFER struct buffer configuration = {0};
    AUTO_BUFFER struct buffer text = {0};
    struct orders orders = {.role = INIT_GUEST, .has_one_user = guest->has_one_user, .job = job};

    copy_ports(guest->host_ports, orders.host_ports);
    copy_ports(guest->published, orders.published);
    write_configuration(&(struct json_writer){&configuration}, guest);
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
