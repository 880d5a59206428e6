#include "netpolicy/oci/create.h"

#include "base/file.h"
#include "netpolicy/oci/capabilities.h"
#include "netpolicy/oci/document.h"
#include "netpolicy/oci/files.h"
#include "netpolicy/oci/hook.h"
#include "netpolicy/oci/record.h"
#include "netpolicy/oci/variables.h"
#include "netpolicy/oci/walls.h"
#include "netpolicy/sandbox/variables.h"

#include <stdlib.h>

struct creation {
    struct arena *arena;
    const char *bundle;
    struct value *config;
    struct value *process;
    struct container_identity identity;
    struct sandbox_spec spec;
    struct hook_plan hook;
};

static const char *find_proxy(const struct call *call) {
    const char *runtime = engine_is_rootless() ? getenv("XDG_RUNTIME_DIR") : NULL;
    return call->proxy ? path_absolute(call->arena, NULL, call->proxy)
                       : path_absolute(call->arena, runtime ? runtime : "/run", "credproxy/control.sock");
}

static bool plan_links(struct creation *creation, struct error *error) {
    struct arena *arena = creation->arena;
    const char *root = value_get_text(value_get(creation->config, "root"), "path");
    AUTO_FREE char *real = root ? realpath(path_absolute(arena, creation->bundle, root), NULL) : NULL;
    if (!real)
        return fail(error, "cannot find the folder that config.json names as root.path");
    string_vector environment = document_texts(arena, creation->process, "env");
    const char **home = variables_find(&environment, SLICE("HOME"));
    const struct value *user = value_get(value_get(creation->process, "user"), "uid");
    creation->hook.links.root = arena_format(arena, "%s", real);
    creation->hook.links.home = home && strlen(*home) > strlen("HOME=") ? *home + strlen("HOME=") : NULL;
    creation->hook.links.user = user ? user->text : "0";
    return true;
}

static bool plan_hook(const struct call *call, struct creation *creation, struct error *error) {
    struct arena *arena = creation->arena;
    struct hook_plan *hook = &creation->hook;
    string_vector command = document_texts(arena, creation->process, "args");
    hook->profile = call->profile;
    hook->sandbox = creation->identity.sandbox;
    hook->names = creation->identity.names;
    hook->command = command.count ? command.items[0] : NULL;
    hook->inbound = creation->spec.inbound.count ? creation->spec.inbound.items[0] : NULL;
    hook->forwarder = creation->identity.has_forwarder_inside ? "inside" : NULL;
    vector_each (port, &creation->spec.host_ports)
        vector_push(arena, &hook->host_ports, arena_format(arena, "%u", *port));
    return (!creation->identity.joins ||
            (hook->joins = container_record_path(call, creation->identity.joins, error)));
}

/* A pod's peers have names that the proxy can look up itself. */
static const char *find_engines_resolv_conf(const struct creation *creation) {
    const char *source = NULL;
    vector_each (mount, document_list(creation->config, "mounts"))
        if (slice_equals(slice_of(value_get_text(*mount, "destination")), SLICE("/etc/resolv.conf")))
            source = value_get_text(*mount, "source");
    return source && !creation->identity.names.namespace
               ? path_absolute(creation->arena, creation->bundle, source)
               : NULL;
}

/* A pod's first container runs nothing that would use the files. */
static bool furnish(struct creation *creation, int proxy, struct error *error) {
    struct arena *arena = creation->arena;
    const char *record = creation->hook.record;
    creation->hook.resolv_conf = find_engines_resolv_conf(creation); /* before ours is mounted over it */
    string_vector changes = container_variables_plan(arena, &creation->spec);
    container_variables_apply(arena, &changes, creation->process);
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message trust = {0};
    bool is_furnished = control_hear(proxy, "the proxy", &storage, &trust, error) &&
                        container_record_make(record, error) &&
                        container_variables_save(arena, record, &changes, error) &&
                        (creation->identity.is_pods_first ||
                         container_files_add(arena, creation->config, record, &creation->spec, &trust,
                                             &creation->hook.links, error));
    control_close_descriptors(&trust);
    return is_furnished;
}

static bool follow_policy(const struct call *call, struct creation *creation, struct error *error) {
    struct arena *arena = creation->arena;
    AUTO_CLOSE int proxy = control_connect(creation->hook.proxy, error);
    return proxy >= 0 && container_introduce(proxy, &creation->identity.names, error) &&
           spec_receive(proxy, call->profile, NULL, arena, &creation->spec, error) &&
           walls_check_mounts(arena, creation->config, creation->bundle, &creation->identity, &creation->spec,
                              error) &&
           plan_links(creation, error) && furnish(creation, proxy, error);
}

bool create_prepare(const struct call *call, const char *record, struct error *error) {
    struct arena *arena = call->arena;
    struct creation creation = {.arena = arena,
                                .bundle = path_absolute(arena, NULL, call->bundle ? call->bundle : "."),
                                .hook = {.record = record, .proxy = find_proxy(call)}};
    const char *path = path_absolute(arena, creation.bundle, "config.json");
    if (!(creation.config = document_read(arena, path, error)))
        return false;
    creation.process = value_ensure(arena, creation.config, "process", VALUE_MAP);
    value_ensure(arena, creation.process, "capabilities",
                 VALUE_MAP); /* without it, a runtime may drop none */
    container_files_forget(arena, creation.config);
    walls_lock_kernel_settings(arena, creation.config);
    return identity_find(call, creation.config, &creation.identity, error) &&
           capabilities_restrict(arena, creation.process, &creation.identity.cap_add, error) &&
           walls_check_namespaces(creation.config, &creation.identity, error) &&
           walls_check_devices(creation.config, error) && follow_policy(call, &creation, error) &&
           plan_hook(call, &creation, error) && hooks_add(arena, creation.config, &creation.hook, error) &&
           document_write(path, creation.config, error);
}
