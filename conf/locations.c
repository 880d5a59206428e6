#include "conf/locations.h"

#include "base/file.h"
#include "base/process.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    ACCOUNT_SIZE = 4096
};

/* The XDG specification has relative values ignored. */
static const char *absolute_variable(const char *name) {
    const char *value = getenv(name);
    return value && value[0] == '/' ? value : NULL;
}

const char *location_home(struct arena *arena) {
    const char *home = absolute_variable("HOME");
    struct passwd account;
    struct passwd *found = NULL;
    if (!home)
        getpwuid_r(geteuid(), &account, arena_new(arena, ACCOUNT_SIZE), ACCOUNT_SIZE, &found);
    return found ? account.pw_dir : home;
}

static const char *user_folder(struct arena *arena, const char *variable, const char *below_home) {
    const char *folder = absolute_variable(variable);
    if (folder)
        return arena_format(arena, "%s/credproxy", folder);
    const char *home = below_home ? location_home(arena) : NULL;
    return home ? arena_format(arena, "%s/%s/credproxy", home, below_home) : NULL;
}

static const char *file_in(struct arena *arena, const char *folder, const char *name) {
    return folder ? arena_format(arena, "%s/%s", folder, name) : NULL;
}

string_vector location_policies(struct arena *arena) {
    string_vector paths = {0};
    const char *personal = file_in(arena, user_folder(arena, "XDG_CONFIG_HOME", ".config"), "policy.yaml");
    if (personal)
        vector_push(arena, &paths, personal);
    vector_push(arena, &paths, "/etc/credproxy/policy.yaml");
    return paths;
}

struct locations location_defaults(struct arena *arena) {
    if (privilege_is_root())
        return (struct locations){"/var/log/credproxy/audit.jsonl", "/run/credproxy/control.sock",
                                  "/var/lib/credproxy"};
    const char *state = user_folder(arena, "XDG_STATE_HOME", ".local/state");
    const char *runtime = user_folder(arena, "XDG_RUNTIME_DIR", NULL);
    return (struct locations){file_in(arena, state, "audit.jsonl"),
                              file_in(arena, runtime ? runtime : state, "control.sock"), state};
}

const char *location_launcher_state(struct arena *arena) {
    const char *proxys = location_defaults(arena).state;
    return proxys ? path_absolute(arena, path_parent(arena, proxys), "netpolicy") : NULL;
}

bool location_make_launcher_folder(const char *path, struct error *error) {
    mode_t mask = umask(0);
    bool is_made = folder_make(path, privilege_is_root() ? 0711 : 0700, error);
    umask(mask);
    return is_made;
}

const char *location_trusted_path(struct arena *arena) {
    AUTO_FREE char *working = getcwd(NULL, 0);
    bool is_checkout = working && !path_below(working, location_home(arena) ? location_home(arena) : "/");
    const char *kept = "";
    struct slice rest = slice_of(getenv("PATH"));
    for (struct slice entry; (entry = slice_take_word(&rest, ":")).length;) {
        AUTO_FREE char *folder =
            entry.data[0] == '/' ? realpath(arena_copy(arena, entry.data, entry.length), NULL) : NULL;
        if (folder && !(is_checkout && path_below(working, folder)))
            kept = arena_format(arena, "%s%s:", kept, folder);
    }
    return arena_format(arena, "%s/usr/bin", kept);
}
