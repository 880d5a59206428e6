#include "netpolicy/mounts/project_mounts.h"

#include "base/file.h"
#include "conf/model/locations.h"
#include "netpolicy/host/names.h"

#include <stdlib.h>

bool project_mount_check(struct arena *arena, const struct mount *mount, struct error *error) {
    /* The way to the home folder is the administrator's, and is often a link. */
    const char *home = location_home(arena);
    const char *below = home ? path_below(path_tidy(arena, home, true), mount->given_path) : NULL;
    AUTO_FREE char *real_home = below ? realpath(home, NULL) : NULL;
    const char *expected =
        real_home ? path_tidy(arena, arena_format(arena, "%s%s", real_home, below), true) : mount->given_path;
    return strcmp(mount->source, expected) == 0 || fail(error,
                                                        "cannot mount %s for the project's policy: a link "
                                                        "leads from there to %s, which is not what you "
                                                        "trusted",
                                                        mount->given_path, mount->source);
}

bool project_mount_yields(const mount_vector *users, const char *path, enum setting_list list) {
    AUTO_FREE char *resolved = realpath(path, NULL);
    const char *source = resolved ? resolved : path;
    vector_each (mount, users) {
        if (strcmp(mount->target, path) == 0)
            return true;
        bool is_inside = path_below(mount->source, source);
        /* One that is inside the project's mount, at its own path, covers that part of it. */
        bool is_shown_again = path_below(source, mount->source) && strcmp(mount->source, mount->target) != 0;
        if (list == SETTING_WRITABLE && mount->kind != MOUNT_WRITABLE && (is_inside || is_shown_again))
            return true;
        if (is_inside && (list == SETTING_COPIED || mount->is_copied))
            return true;
    }
    return false;
}

bool project_mount_only_protects(const mount_vector *users, const char *path) {
    AUTO_FREE char *resolved = realpath(path, NULL);
    const char *project = location_project(); /* which has none of the home folder's credential stores */
    if (!slice_equals(slice_of(resolved), slice_of(path)) || !project || !path_below(project, path) ||
        name_is_env_file(strrchr(path, '/') + 1))
        return false;
    const struct mount *around = NULL;
    vector_each (mount, users)
        around = path_below(mount->target, path) ? mount : around;
    return around && around->kind == MOUNT_WRITABLE && strcmp(around->source, around->target) == 0 &&
           strcmp(around->target, path) != 0;
}
