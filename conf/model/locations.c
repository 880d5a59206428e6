#include "conf/model/locations.h"

#include "base/file.h"
#include "base/process.h"

#include <pthread.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    ACCOUNT_SIZE = 4096
};

/* The XDG specification says to ignore a relative path. */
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
        return (struct locations){.audit = "/var/log/credproxy/audit.jsonl",
                                  .control = "/run/credproxy/control.sock",
                                  .state = "/var/lib/credproxy"};
    const char *state = user_folder(arena, "XDG_STATE_HOME", ".local/state");
    const char *runtime = user_folder(arena, "XDG_RUNTIME_DIR", NULL);
    return (struct locations){.audit = file_in(arena, state, "audit.jsonl"),
                              .control = file_in(arena, runtime ? runtime : state, "control.sock"),
                              .state = state};
}

const char *location_launcher_state(struct arena *arena) {
    const char *proxy_state = location_defaults(arena).state;
    return proxy_state ? path_absolute(arena, path_parent(arena, proxy_state), "netpolicy") : NULL;
}

const char *location_agent_homes(struct arena *arena) {
    return file_in(arena, location_launcher_state(arena), "homes");
}

const char *location_agents(struct arena *arena) {
    return file_in(arena, user_folder(arena, "XDG_CONFIG_HOME", ".config"), "agents");
}

const char *location_shorten(struct arena *arena, const char *path) {
    const char *home = location_home(arena);
    const char *below = home && home[1] ? path_below(home, path) : NULL;
    return below ? arena_format(arena, "~%s", below) : path;
}

bool location_make_launcher_folder(const char *path, struct error *error) {
    mode_t mask = umask(0);
    bool is_made = folder_make(path, privilege_is_root() ? 0711 : 0700, error);
    umask(mask);
    return is_made;
}

static struct arena path_arena;
static string_vector path_folders;
static const char *found_project;

static bool passes_through(const char *folder, const char *path) {
    AUTO_ARENA struct arena arena = {0};
    for (; path[strspn(path, "/")]; path = path_parent(&arena, path)) {
        AUTO_FREE char *resolved = realpath(path, NULL);
        if (resolved && path_below(folder, resolved))
            return true;
    }
    return false;
}

bool location_may_be_project(const char *folder) {
    const char *home = location_home(&path_arena);
    AUTO_FREE char *resolved = home ? realpath(home, NULL) : NULL;
    return !path_below(folder, home ? home : "/") && !(resolved && path_below(folder, resolved));
}

static bool is_checkout(const char *folder) {
    return access(arena_format(&path_arena, "%s/.git", folder), F_OK) == 0 && location_may_be_project(folder);
}

/* Returns the outermost checkout around the working directory, since a sandbox could have made an inner one.
 * Without a checkout it returns the working directory, or NULL if that cannot be a project. */
static const char *find_project(void) {
    AUTO_FREE char *working = getcwd(NULL, 0);
    if (!working || working[0] != '/' || !location_may_be_project(working))
        return NULL;
    const char *project = arena_format(&path_arena, "%s", working);
    for (const char *folder = project; (folder = path_parent(&path_arena, folder))[1];)
        project = is_checkout(folder) ? folder : project;
    return project;
}

static void remember_project(void) {
    found_project = find_project();
}

const char *location_project(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, remember_project);
    return found_project;
}

/* Such a folder stays on PATH after the user has left its project. It is recognised only by what a sandbox
 * cannot change. */
static bool has_tools_of_a_project(const char *folder) {
    const char *environment = absolute_variable("VIRTUAL_ENV");
    return slice_ends_with(slice_of(folder), SLICE("/node_modules/.bin")) ||
           (environment && path_below(environment, folder) &&
            is_checkout(path_parent(&path_arena, environment)));
}

static void find_path_folders(void) {
    const char *project = location_project();
    struct slice rest = slice_of(getenv("PATH"));
    for (struct slice entry; (entry = slice_take_word(&rest, ":")).length;) {
        const char *folder = arena_copy(&path_arena, entry.data, entry.length);
        if (folder[0] == '/' && !has_tools_of_a_project(folder) &&
            !(project && passes_through(project, folder)))
            vector_push(&path_arena, &path_folders, folder);
    }
    vector_push(&path_arena, &path_folders, "/usr/bin");
}

const string_vector *location_path_folders(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_path_folders);
    return &path_folders;
}

const char *location_trusted_path(struct arena *arena) {
    const char *kept = "";
    const string_vector *folders = location_path_folders();
    vector_each (folder, folders) {
        AUTO_FREE char *resolved = realpath(*folder, NULL);
        if (resolved && !strchr(resolved, ':'))
            kept = arena_format(arena, "%s%s%s", kept, *kept ? ":" : "", resolved);
    }
    return kept;
}
