#include "netpolicy/transfer/place.h"

#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/host/trace.h"

#include <fcntl.h>
#include <unistd.h>

/* No sandbox of the caller's could have put it there. */
static bool is_systems_link(struct arena *arena, const char *link) {
    const char *folder = path_parent(arena, link);
    struct stat status;
    return strcmp(folder, "/") == 0 ||
           (stat(folder, &status) == 0 && status.st_uid == 0 && access(folder, W_OK) < 0);
}

const char *place_resolve(struct arena *arena, const char *path, struct error *error) {
    struct trace trace = trace_path(arena, path_absolute(arena, NULL, path));
    vector_each (link, &trace.links)
        if (!is_systems_link(arena, *link)) {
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
