#include "netpolicy/oci/walls.h"

#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/oci/document.h"
#include "netpolicy/oci/record.h"
#include "netpolicy/sockets/services.h"

#include <stdlib.h>
#include <unistd.h>

/* Below /run, and below the XDG_RUNTIME_DIR of a rootless engine. */
static const char *const engine_sockets[] = {"docker.sock", "podman/podman.sock",
                                             "containerd/containerd.sock", "crio/crio.sock",
                                             "k3s/containerd/containerd.sock"};

static const struct value *find_namespace(const struct value *config, const char *type) {
    vector_each (namespace, document_list(value_get(config, "linux"), "namespaces"))
        if (slice_equals(slice_of(value_get_text(*namespace, "type")), slice_of(type)))
            return *namespace;
    return NULL;
}

static bool is_same_namespace(const char *path, const char *process, const char *type) {
    AUTO_FREE char *other = memory_format("/proc/%s/ns/%s", process, type);
    struct stat status[2];
    return stat(other, &status[0]) == 0 && stat(path, &status[1]) == 0 &&
           file_is_same(&status[0], &status[1]);
}

/* Podman makes a container's network before the container, so a path alone does not tell. Its forwarder of
 * ports is inside already, but unlike a container that has our mounts. */
static bool has_container(const char *network) {
    AUTO_ARENA struct arena arena = {0};
    entry_vector processes = {0};
    folder_read_path(&arena, "/proc", &processes);
    vector_each (process, &processes)
        if (ascii_is_digit(process->name[0]) && is_same_namespace(network, process->name, "net") &&
            !is_same_namespace("/proc/self/ns/mnt", process->name, "mnt"))
            return true;
    return false;
}

bool walls_check_namespaces(const struct value *config, const struct container_identity *identity,
                            struct error *error) {
    const struct value *network = find_namespace(config, "network");
    const struct value *processes = find_namespace(config, "pid");
    struct slice network_path = slice_of(value_get_text(network, "path"));
    struct slice processes_path = slice_of(value_get_text(processes, "path"));
    if (!network || (network_path.length && is_same_namespace(network_path.data, "self", "net")))
        return fail(error, "the host's network is refused, since it has no firewall of the container's own");
    if (network_path.length && !identity->names.namespace && has_container(network_path.data))
        return fail(error, "another container's network is refused, also in a Podman pod, since each "
                           "container is its own sandbox");
    if (!processes || (processes_path.length && !identity->joins))
        return fail(error, "sharing the processes of the host or of another container is refused, "
                           "since the container could use their network");
    return find_namespace(config, "mount") || fail(error, "a container needs a mount namespace of its own");
}

static bool refuse_disk(struct slice which, struct error *error) {
    return fail(error, "the disk %.*s is refused, since it shows every file that is on it",
                SLICE_ARGS(which));
}

static bool plan_source(struct arena *arena, const char *source, enum mount_kind kind, mount_vector *planned,
                        struct error *error) {
    AUTO_FREE char *real = realpath(source, NULL);
    struct mount mount = {.kind = kind};
    if (!real || stat(real, &mount.status) < 0)
        return fail(error, "cannot mount %s: %m", source);
    if (S_ISBLK(mount.status.st_mode))
        return refuse_disk(slice_of(source), error);
    const char *service = S_ISSOCK(mount.status.st_mode) ? services_describe(real) : NULL;
    if (service)
        return fail(error, "mounting %s is refused, since it is %s", source, service);
    mount.source = arena_format(arena, "%s", real);
    vector_push(arena, planned, mount);
    return true;
}

/* As from Podman's `--volume FOLDER:INSIDE:O`. */
static bool plan_layers(struct arena *arena, const string_vector *options, mount_vector *planned,
                        struct error *error) {
    vector_each (option, options) {
        struct slice folders = slice_of(*option);
        bool is_lower = slice_take_prefix(&folders, SLICE("lowerdir="));
        if (!is_lower && !slice_take_prefix(&folders, SLICE("upperdir=")))
            continue;
        for (struct slice folder; (folder = slice_take_word(&folders, ":")).length;)
            if (!plan_source(arena, arena_copy(arena, folder.data, folder.length),
                             is_lower ? MOUNT_READ_ONLY : MOUNT_WRITABLE, planned, error))
                return false;
    }
    return true;
}

static bool plan_mount(struct arena *arena, const struct value *given, const char *bundle,
                       mount_vector *planned, struct error *error) {
    string_vector options = document_texts(arena, given, "options");
    struct slice type = slice_of(value_get_text(given, "type"));
    const char *source = value_get_text(given, "source");
    if (slice_equals(type, SLICE("overlay")))
        return plan_layers(arena, &options, planned, error);
    if (!source || !(slice_equals(type, SLICE("bind")) || strings_have(&options, "bind") ||
                     strings_have(&options, "rbind")))
        return true;
    bool is_read_only = strings_have(&options, "ro") && !strings_have(&options, "rw");
    return plan_source(arena, path_absolute(arena, bundle, source),
                       is_read_only ? MOUNT_READ_ONLY : MOUNT_WRITABLE, planned, error);
}

/* A container may make a device's file itself, so a rule that lets it open a disk is as good as the disk. */
bool walls_check_devices(const struct value *config, struct error *error) {
    const struct value *system = value_get(config, "linux");
    vector_each (device, document_list(system, "devices"))
        if (slice_equals(slice_of(value_get_text(*device, "type")), SLICE("b")))
            return refuse_disk(slice_of(value_get_text(*device, "path")), error);
    vector_each (rule, document_list(value_get(system, "resources"), "devices")) {
        const struct value *allows = value_get(*rule, "allow");
        if (allows && slice_equals(slice_of(allows->text), SLICE("true")) &&
            !slice_equals(slice_of(value_get_text(*rule, "type")), SLICE("c")) &&
            !slice_equals(slice_of(value_get_text(*rule, "access")), SLICE("m")))
            return refuse_disk(SLICE("that a device rule allows"), error);
    }
    return true;
}

static void add_engine_sockets(struct arena *arena, const char *folder, guarded_path_vector *guarded) {
    for (size_t i = 0; folder && i < COUNT_OF(engine_sockets); i++)
        vector_push(arena, guarded,
                    ((struct guarded_path){path_absolute(arena, folder, engine_sockets[i]),
                                           "a container engine, which runs anything on the host"}));
}

/* The node's proxy is a pod too, and names its secrets as that sees them. On the node they lie with the other
 * pods' volumes, in a folder that shows in the sources of this pod's own, such as its /etc/hosts. */
static bool check_other_pods(struct arena *arena, const mount_vector *mounts, const char *uid,
                             struct error *error) {
    const char *own_part = arena_format(arena, "/pods/%s/", uid);
    string_vector own_folders = {0};
    vector_each (mount, mounts) {
        const char *found = strstr(mount->source, own_part);
        const char *own =
            found ? arena_format(arena, "%.*s/pods/%s", (int)(found - mount->source), mount->source, uid)
                  : NULL;
        if (own && !strings_have(&own_folders, own))
            vector_push(arena, &own_folders, own);
    }
    vector_each (own, &own_folders) {
        const char *all = path_parent(arena, *own);
        vector_each (mount, mounts)
            if (path_below(mount->source, all) ||
                (path_below(all, mount->source) && !path_below(*own, mount->source)))
                return fail(
                    error,
                    "mounting %s would let the pod reach other pods' volumes, with the proxy's secrets",
                    mount->source);
    }
    return true;
}

bool walls_check_mounts(struct arena *arena, const struct value *config, const char *bundle,
                        const struct container_identity *identity, const struct sandbox_spec *spec,
                        struct error *error) {
    struct mounts mounts = {0};
    const char *root = value_get_text(value_get(config, "root"), "path");
    if (root &&
        !plan_source(arena, path_absolute(arena, bundle, root), MOUNT_WRITABLE, &mounts.planned, error))
        return false;
    vector_each (mount, document_list(config, "mounts"))
        if (!plan_mount(arena, *mount, bundle, &mounts.planned, error))
            return false;
    guarded_path_vector guarded = {0};
    vector_each (path, &spec->guarded) {
        vector_push(arena, &guarded, *path);
        guarded.items[guarded.count - 1].is_never_covered = true;
    }
    vector_push(arena, &guarded, ((struct guarded_path){"/proc", "the host's processes"}));
    add_engine_sockets(arena, "/run", &guarded);
    add_engine_sockets(arena, getenv("XDG_RUNTIME_DIR"), &guarded);
    vector_push(arena, &guarded,
                ((struct guarded_path){container_record_top(arena, error), "the records of containers",
                                       .may_be_read = true}));
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        return fail(error, "cannot find this program's own file: %m");
    struct programs programs = {self, path_absolute(arena, path_parent(arena, self), "credproxy")};
    return exposure_check(arena, &mounts, &guarded, &programs, error) &&
           (!identity->joins || check_other_pods(arena, &mounts.planned, identity->sandbox, error));
}

void walls_lock_kernel_settings(struct arena *arena, struct value *config) {
    struct value *system = value_ensure(arena, config, "linux", VALUE_MAP);
    string_vector paths = document_texts(arena, system, "readonlyPaths");
    if (!strings_have(&paths, "/proc/sys"))
        vector_push(arena, &paths, "/proc/sys");
    document_put_texts(arena, system, "readonlyPaths", &paths);
}
