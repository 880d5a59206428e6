#include "netpolicy/transfer/place.h"

#include "base/file.h"
#include "base/folder.h"
#include "conf/model/locations.h"
#include "netpolicy/host/trace.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* No sandbox of the caller's could have put it there. */
static bool is_systems_link(struct arena *arena, const char *link) {
    const char *folder = path_parent(arena, link);
    struct stat status;
    return strcmp(folder, "/") == 0 ||
           (stat(folder, &status) == 0 && status.st_uid == 0 && access(folder, W_OK) < 0);
}

string_vector place_own_links(struct arena *arena) {
    AUTO_FREE char *working = get_current_dir_name(); /* $PWD, if that still leads here */
    const char *const folders[] = {location_home(arena), getenv("TMPDIR"), working};
    string_vector links = {0};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        if (!folders[i] || folders[i][0] != '/')
            continue;
        struct trace trace = trace_path(arena, folders[i]);
        vector_each (link, &trace.links)
            vector_push(arena, &links, *link);
    }
    return links;
}

static bool is_own_link(struct arena *arena, const char *link) {
    string_vector links = place_own_links(arena);
    vector_each (own, &links)
        if (strcmp(*own, link) == 0)
            return true;
    return false;
}

const char *place_resolve(struct arena *arena, const char *path, struct error *error) {
    struct trace trace = trace_path(arena, path_absolute(arena, NULL, path));
    vector_each (link, &trace.links)
        if (!is_systems_link(arena, *link) && !is_own_link(arena, *link)) {
            error_set(error,
                      "the link %.300s, which a sandbox could have made, leads to %.300s; "
                      "if you mean that, name it directly",
                      *link, trace.end);
            return NULL;
        }
    return trace.end;
}

int place_open_folder(const char *canonical) {
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    return folder_open_below(root, canonical[1] ? canonical : "", O_PATH | O_DIRECTORY, 0);
}
