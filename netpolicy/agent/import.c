#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/agent/steps.h"

#include <fcntl.h>
#include <fnmatch.h>

bool import_clean_text(const struct import *import, struct slice text, enum credential_search search,
                       struct buffer *out) {
    bool had_credentials = credentials_remove(&import->credentials, text, search, out);
    vector_each (path, &import->moved_paths) {
        struct buffer next = {0};
        if (search == SEARCH_BINARY ||
            !buffer_append_replacing(&next, buffer_slice(out), slice_of(path->on_host),
                                     slice_of(path->inside)))
            continue;
        buffer_free(out);
        *out = next;
    }
    return had_credentials;
}

static const char *name_project(const struct import *import, const char *pattern) {
    AUTO_BUFFER struct buffer dashed = {0};
    AUTO_BUFFER struct buffer path = {0};
    for (const char *at = import->project; *at; at++)
        if ((*at & 0xc0) != 0x80)
            buffer_append(&dashed, ascii_is_alphanumeric(*at) ? (struct slice){at, 1} : SLICE("-"));
    return buffer_append_replacing(&path, slice_of(pattern), SLICE(PROJECT_MARK), buffer_slice(&dashed))
               ? arena_format(import->arena, "%s", buffer_string(&path))
               : pattern;
}

string_vector import_match(const struct import *import, const char *pattern) {
    struct arena *arena = import->arena;
    string_vector paths = {0};
    entry_vector entries = {0};
    const char *path = name_project(import, pattern);
    const char *last = path_last_name(arena, path);
    if (strchr(last, '*'))
        folder_read_path(arena, path_parent(arena, agent_host_path(arena, import->agent, path)), &entries);
    else
        vector_push(arena, &paths, path);
    entries_sort(&entries);
    vector_each (entry, &entries)
        if (fnmatch(last, entry->name, FNM_PERIOD) == 0)
            vector_push(arena, &paths,
                        arena_format(arena, "%.*s%s", (int)(strlen(path) - strlen(last)), path, entry->name));
    return paths;
}

/* Hooks and plugins are named by their whole path on the host, so the paths are noted for rewriting. */
static void find_copied(struct import *import) {
    vector_each (pattern, &import->agent->copied) {
        string_vector paths = import_match(import, *pattern);
        vector_each (path, &paths) {
            struct moved_path moved = {agent_host_path(import->arena, import->agent, *path),
                                       path_absolute(import->arena, import->home_inside, *path)};
            if (!folder_has(AT_FDCWD, moved.on_host))
                continue;
            vector_push(import->arena, &import->copied, *path);
            vector_push(import->arena, &import->moved_paths, moved);
        }
    }
}

/* Settings come first, since the credentials in them are then looked for in the other files. */
bool import_run(struct import *import, struct error *error) {
    import->credentials = credentials_begin(import->arena);
    import->home = (struct home){.arena = import->arena, .notices = import->notices};
    bool is_open = home_open(&import->home, import->agent->name, import->project, error);
    if (is_open)
        find_copied(import);
    return home_close(&import->home, is_open && settings_import(import, error) && files_import(import, error),
                      error);
}
