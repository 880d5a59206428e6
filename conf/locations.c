#include "conf/locations.h"

#include "base/process.h"

#include <stdlib.h>

/* The XDG specification has relative values ignored. */
static const char *absolute_variable(const char *name) {
    const char *value = getenv(name);
    return value && value[0] == '/' ? value : NULL;
}

const char *location_home(void) {
    return absolute_variable("HOME");
}

static const char *in_user_folder(struct arena *arena, const char *variable, const char *below_home,
                                  const char *name) {
    const char *folder = absolute_variable(variable);
    if (folder)
        return arena_format(arena, "%s/credproxy%s", folder, name);
    const char *home = location_home();
    return home ? arena_format(arena, "%s/%s/credproxy%s", home, below_home, name) : NULL;
}

static const char *in_user_state(struct arena *arena, const char *name) {
    return in_user_folder(arena, "XDG_STATE_HOME", ".local/state", name);
}

string_vector location_policies(struct arena *arena) {
    string_vector paths = {0};
    const char *personal = in_user_folder(arena, "XDG_CONFIG_HOME", ".config", "/policy.yaml");
    if (personal)
        vector_push(arena, &paths, personal);
    vector_push(arena, &paths, "/etc/credproxy/policy.yaml");
    return paths;
}

const char *location_state(struct arena *arena) {
    return privilege_is_root() ? "/var/lib/credproxy" : in_user_state(arena, "");
}

const char *location_audit(struct arena *arena) {
    return privilege_is_root() ? "/var/log/credproxy/audit.jsonl" : in_user_state(arena, "/audit.jsonl");
}

const char *location_control(struct arena *arena) {
    return privilege_is_root() ? "/run/credproxy/control.sock"
                               : in_user_folder(arena, "XDG_RUNTIME_DIR", ".local/state", "/control.sock");
}
