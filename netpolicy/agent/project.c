#include "netpolicy/agent/project.h"

#include "base/file.h"
#include "base/folder.h"
#include "conf/model/locations.h"

#include <fcntl.h>
#include <unistd.h>

const char *project_find(struct arena *arena, struct error *error) {
    AUTO_FREE char *working = getcwd(NULL, 0);
    if (!working) {
        error_set(error, "cannot find the working directory: %m");
        return NULL;
    }
    if (!location_may_be_project(working)) {
        error_set(error, "%s is or holds your home folder; start the agent in a project's folder", working);
        return NULL;
    }
    const char *start = arena_format(arena, "%s", working);
    for (const char *folder = start; folder[1] && location_may_be_project(folder);
         folder = path_parent(arena, folder))
        if (folder_has(AT_FDCWD, path_absolute(arena, folder, ".git")))
            return folder;
    return start;
}
