#include "netpolicy/transfer/spared.h"

#include "base/file.h"
#include "conf/model/locations.h"
#include "netpolicy/git/layout.h"
#include "netpolicy/git/obeyed.h"
#include "netpolicy/host/trace.h"
#include "netpolicy/mounts/hidden.h"
#include "netpolicy/transfer/place.h"

enum reason {
    RELIED_ON = 'r',
    /* A sandbox has an empty stand-in for such a file, or one of its own making. */
    HOLDS_KEYS = 'k',
    OBEYED = 'o',
};

static const char *explain(enum reason reason) {
    return reason == RELIED_ON    ? "netpolicy or the proxy relies on what is there"
           : reason == HOLDS_KEYS ? "what is there may hold your keys; name it to replace it"
                                  : "your shell, editor, agent or git would obey it; "
                                    "name it or add --all to copy it";
}

static void add_canonical(struct spared *spared, enum reason reason, const char *path) {
    const char *rest = path_below(spared->top, path);
    /* A git folder is left out as a whole, and the list must stay short among many repositories. */
    if (rest && rest[0] && !(reason == OBEYED && strstr(rest, "/.git/")))
        vector_push(spared->arena, &spared->paths, arena_format(spared->arena, "%c%s", reason, path));
}

static void add(struct spared *spared, enum reason reason, const char *path) {
    AUTO_ARENA struct arena arena = {0};
    struct trace trace = trace_path(&arena, path);
    add_canonical(spared, reason, trace.end);
    vector_each (link, &trace.links)
        add_canonical(spared, reason, *link);
}

static void add_obeyed(struct spared *spared, const char *git_folder, const char *checkout) {
    AUTO_ARENA struct arena arena = {0};
    if (spared->takes_all)
        return;
    obeyed_vector paths = git_obeyed_paths(&arena, git_folder, checkout);
    vector_each (obeyed, &paths)
        add(spared, OBEYED, obeyed->path);
}

static void study_folder(struct spared *spared, const char *path) {
    AUTO_ARENA struct arena arena = {0};
    entry_vector entries = {0};
    folder_read_path(&arena, path, &entries); /* it need not exist */
    vector_each (entry, &entries)
        if (entry->type != DT_DIR && name_is_env_file(entry->name))
            add(spared, HOLDS_KEYS, path_absolute(&arena, path, entry->name));
    if (entries_find(&entries, ".git"))
        add_obeyed(spared, git_folder_of(&arena, path), path);
}

void spared_survey(struct spared *spared, const guarded_path_vector *guarded) {
    struct arena *arena = spared->arena;
    const char *home = location_home(arena);
    const char *state = location_launcher_state(arena);
    spared->home = home ? trace_path(arena, home).end : "";
    vector_each (file, guarded)
        add(spared, RELIED_ON, file->path);
    if (state)
        add(spared, RELIED_ON, state);
    add(spared, RELIED_ON, "/proc/self/exe");
    string_vector links = place_own_links(arena);
    vector_each (link, &links)
        add_canonical(spared, RELIED_ON, *link);
    string_vector stores = hidden_credential_paths(arena);
    vector_each (store, &stores)
        add(spared, HOLDS_KEYS, *store);
    add_obeyed(spared, NULL, NULL);
    study_folder(spared, spared->top);
    for (const char *path = spared->top; path[1];) {
        const char *git_folder = git_folder_of(arena, path = path_parent(arena, path));
        if (git_folder)
            add_obeyed(spared, git_folder, path);
    }
}

/* Git takes any folder with a HEAD and a little more for a repository, and obeys its settings. */
static bool is_obeyed_by_name(const struct spared *spared, const char *path, enum record_kind kind) {
    const char *name = strrchr(path, '/') + 1;
    const char *in_home = spared->home[0] ? path_below(spared->home, path) : NULL;
    return name_is_always_obeyed(name) ||
           (name_is_project_settings(name) && !strstr(path, "/node_modules/")) ||
           (in_home && in_home + 1 == name && name[0] == '.') ||
           (kind != RECORD_FOLDER && name_may_mean(name, "HEAD") && !strstr(path, "/.git/"));
}

const char *spared_objection(void *context, const char *path, enum record_kind kind) {
    struct spared *spared = context;
    vector_each (marked, &spared->paths) {
        const char *rest = path_below(path, *marked + 1);
        if (rest && (!rest[0] || kind != RECORD_FOLDER))
            return explain((enum reason)(*marked)[0]);
    }
    if (!spared->takes_all && is_obeyed_by_name(spared, path, kind))
        return explain(OBEYED);
    if (kind == RECORD_FOLDER)
        study_folder(spared, path);
    return NULL;
}
