#include "netpolicy/mounts/places.h"

#include "base/file.h"

static const char *host_path_of(const struct mount *mount) {
    return mount->kind == MOUNT_LINK ? mount->target : mount->source;
}

static const char *inside_of(struct arena *arena, const mount_vector *mounts, const char *path) {
    const char *place = NULL;
    vector_each (mount, mounts) {
        const char *rest = path_below(host_path_of(mount), path);
        if (!rest && mount->given_path) /* also the original of a copy */
            rest = path_below(path_tidy(arena, mount->given_path, true), path);
        place = rest ? arena_format(arena, "%s%s", mount->target, rest) : place;
    }
    return place;
}

static const char *outside_of(struct arena *arena, const mount_vector *mounts, const char *place) {
    const char *path = NULL;
    vector_each (mount, mounts) {
        const char *rest = path_below(mount->target, place);
        path = rest ? arena_format(arena, "%s%s", host_path_of(mount), rest) : path;
    }
    return path;
}

const char *place_inside(struct arena *arena, const struct mounts *mounts, const char *path) {
    const char *place = inside_of(arena, &mounts->user, path);
    place = place ? place : inside_of(arena, &mounts->tools, path);
    return place ? place : inside_of(arena, &mounts->system, path);
}

const char *place_outside(struct arena *arena, const struct mounts *mounts, const char *place) {
    const char *path = outside_of(arena, &mounts->user, place);
    path = path ? path : outside_of(arena, &mounts->tools, place);
    return path ? path : outside_of(arena, &mounts->system, place);
}

bool place_holds_tools(const struct mounts *mounts, const char *folder) {
    vector_each (mount, &mounts->tools) {
        const char *below = path_below(folder, mount->target);
        if (below && below[0] && !strchr(below + 1, '/') && !S_ISDIR(mount->status.st_mode))
            return true;
    }
    return false;
}

const char *place_argument_path(struct arena *arena, const char *argument) {
    const char *inside = strstr(argument, ":/");
    return arena_copy(arena, argument, inside ? (size_t)(inside - argument) : strlen(argument));
}
