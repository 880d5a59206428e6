#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/agent/steps.h"

#include <fcntl.h>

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

/* Hooks and plugins are named by their whole path on the host. */
static void note_moved_paths(struct import *import) {
    vector_each (path, &import->agent->copied) {
        struct moved_path moved = {agent_host_path(import->arena, import->agent, *path),
                                   path_absolute(import->arena, import->home_inside, *path)};
        if (folder_has(AT_FDCWD, moved.on_host))
            vector_push(import->arena, &import->moved_paths, moved);
    }
}

/* Settings come first, since the credentials in them are then looked for in the other files. */
bool import_run(struct import *import, struct error *error) {
    import->credentials = credentials_begin(import->arena);
    import->home = (struct home){.arena = import->arena, .notices = import->notices};
    bool is_open = home_open(&import->home, import->agent->name, import->project, error);
    if (is_open)
        note_moved_paths(import);
    return home_close(&import->home, is_open && settings_import(import, error) && files_import(import, error),
                      error);
}
