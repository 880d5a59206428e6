#include "netpolicy/sandbox/exposure.h"

#include "base/file.h"

#include <limits.h>
#include <unistd.h>

enum {
    LINK_LIMIT = 40
};

struct walk {
    const mount_vector *mounts;
    const struct guarded_path *guarded;
    struct arena arena;
    const char *at; /* canonical */
    int links_followed;
    const struct mount *culprit;
};

static bool could_expose(const struct mount *mount, const struct guarded_path *guarded) {
    if (mount->kind == MOUNT_LINK || mount->kind == MOUNT_DEVICE)
        return false;
    return mount->kind == MOUNT_WRITABLE || !guarded->may_be_read;
}

/* By inode, so that a bind mount or a hard link is no disguise. */
static void check_place(struct walk *walk) {
    struct stat status;
    if (stat(walk->at, &status) < 0)
        return;
    vector_each (mount, walk->mounts)
        if (could_expose(mount, walk->guarded) && mount->status.st_dev == status.st_dev &&
            mount->status.st_ino == status.st_ino)
            walk->culprit = mount;
}

/* Resolves a path as the kernel would, and checks each folder in which it looks a name up. So a link on the
 * way counts too: a sandbox that could repoint it would choose what the proxy reads. Names that do not exist
 * yet count, since they may later. */
static void follow(struct walk *walk, struct slice path) {
    if (path.length && path.data[0] == '/')
        walk->at = "/";
    while (path.length && !walk->culprit) {
        struct slice name = slice_take_until(&path, '/');
        if (!name.length || slice_equals(name, SLICE(".")))
            continue;
        if (slice_equals(name, SLICE(".."))) {
            walk->at = path_parent(&walk->arena, walk->at);
            continue;
        }
        check_place(walk);
        const char *next =
            path_absolute(&walk->arena, walk->at, arena_copy(&walk->arena, name.data, name.length));
        char link[PATH_MAX];
        ssize_t length = readlink(next, link, sizeof link);
        if (length > 0 && walk->links_followed++ < LINK_LIMIT)
            follow(walk, (struct slice){link, (size_t)length});
        else
            walk->at = next;
    }
}

bool exposure_check(const mount_vector *mounts, const struct guarded_path *guarded, struct error *error) {
    struct walk walk = {.mounts = mounts, .guarded = guarded, .at = "/"};
    follow(&walk, slice_of(guarded->path));
    check_place(&walk);
    vector_each (mount, mounts)
        if (!walk.culprit && could_expose(mount, guarded) && path_below(walk.at, mount->source))
            walk.culprit = mount;
    arena_free(&walk.arena);
    if (!walk.culprit)
        return true;
    if (walk.culprit->kind == MOUNT_SYSTEM)
        return fail(error, "%s (%s) is in %s, which every sandbox can read; move it elsewhere", guarded->what,
                    guarded->path, walk.culprit->source);
    return fail(error, "mounting %s would let the sandbox %s %s (%s); move that, or mount a narrower folder",
                walk.culprit->source, guarded->may_be_read ? "change" : "reach", guarded->what,
                guarded->path);
}
