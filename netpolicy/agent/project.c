#include "netpolicy/agent/project.h"

#include "conf/model/locations.h"
#include "netpolicy/git/layout.h"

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
    const char *checkout = git_find_checkout(arena, start);
    return checkout && location_may_be_project(checkout) ? checkout : start;
}
