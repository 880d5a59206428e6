#include "netpolicy/oci/identity.h"

#include "base/file.h"
#include "netpolicy/oci/document.h"
#include "netpolicy/oci/record.h"

#include <unistd.h>

#define CRI "io.kubernetes.cri."

enum {
    ENGINE_ID_LENGTH = 64,
    SHORT_ID_LENGTH = 12, /* as `docker ps` shows it */
    COMMAND_LINE_LIMIT = 1024 * 1024,
};

/* containerd sets these annotations last, whatever the pod has. */
static bool find_pod(const struct value *config, struct container_identity *identity, struct error *error) {
    const struct value *annotations = value_get(config, "annotations");
    const char *type = value_get_text(annotations, CRI "container-type");
    const char *uid = value_get_text(annotations, CRI "sandbox-uid");
    const char *first = value_get_text(annotations, CRI "sandbox-id");
    identity->names = (struct container_names){value_get_text(annotations, CRI "sandbox-name"),
                                               value_get_text(annotations, CRI "sandbox-namespace")};
    if (!type || !first || !identity->names.name || !slice_of(identity->names.namespace).length)
        return fail(error, "with --kubernetes, only the pods of containerd can start, and this is none");
    identity->is_pods_first = strcmp(type, "sandbox") == 0;
    identity->joins = identity->is_pods_first ? NULL : first;
    identity->sandbox = slice_of(uid).length ? uid : identity->sandbox;
    return true;
}

/* Docker tells a runtime no name, but mounts files from the folder in which it describes the container. */
static bool ask_docker(const struct call *call, const struct value *config,
                       struct container_identity *identity) {
    struct arena *arena = call->arena;
    struct error ignored; /* the container then goes by its id */
    vector_each (mount, document_list(config, "mounts")) {
        struct slice source = slice_of(value_get_text(*mount, "source"));
        const char *own = arena_format(arena, "/containers/%s", call->id);
        const char *folder = source.length ? path_parent(arena, source.data) : NULL;
        if (!slice_ends_with(slice_of(folder), slice_of(own)))
            continue;
        struct slice name = slice_of(value_get_text(
            document_read(arena, path_absolute(arena, folder, "config.v2.json"), &ignored), "Name"));
        if (slice_take_prefix(&name, SLICE("/")))
            identity->names.name = name.data;
        identity->cap_add = document_texts(
            arena, document_read(arena, path_absolute(arena, folder, "hostconfig.json"), &ignored), "CapAdd");
        return true;
    }
    return false;
}

/* Podman tells the name only to conmon, which starts us. */
static bool ask_podman(const struct call *call, struct container_identity *identity) {
    AUTO_BUFFER struct buffer line = {0};
    struct error ignored;
    if (!file_read(arena_format(call->arena, "/proc/%d/cmdline", getppid()), COMMAND_LINE_LIMIT, &line,
                   &ignored))
        return false;
    struct slice rest = buffer_slice(&line);
    if (!slice_ends_with(slice_take_until(&rest, 0), SLICE("conmon")))
        return false;
    while (rest.length && !slice_equals(slice_take_until(&rest, 0), SLICE("-n")))
        continue;
    struct slice name = slice_take_until(&rest, 0);
    identity->names.name = arena_copy(call->arena, name.data, name.length);
    return true;
}

/* Podman's defaults have either all of these three, or none. */
static bool has_added_raw_sockets(struct arena *arena, const struct value *config) {
    string_vector given =
        document_texts(arena, value_get(value_get(config, "process"), "capabilities"), "bounding");
    return strings_have(&given, "CAP_NET_RAW") && !strings_have(&given, "CAP_MKNOD") &&
           !strings_have(&given, "CAP_AUDIT_WRITE");
}

bool identity_find(const struct call *call, const struct value *config, struct container_identity *identity,
                   struct error *error) {
    bool is_engines = strlen(call->id) == ENGINE_ID_LENGTH;
    *identity = (struct container_identity){
        .sandbox = is_engines ? arena_copy(call->arena, call->id, SHORT_ID_LENGTH) : call->id, .names = {""}};
    if (call->is_for_pods)
        return find_pod(config, identity, error);
    if (ask_podman(call, identity) && has_added_raw_sockets(call->arena, config))
        vector_push(call->arena, &identity->cap_add, "NET_RAW");
    identity->has_forwarder_inside = !ask_docker(call, config, identity) && engine_is_rootless();
    return true;
}
