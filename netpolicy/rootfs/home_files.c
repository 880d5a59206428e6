#include "netpolicy/rootfs/home_files.h"

#include "base/file.h"
#include "netpolicy/mounts/covers.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define CONTENTS "/etc/netpolicy/home"

const char *home_files_place(struct arena *arena, const char *path) {
    return strncmp(path, "~/", 2) == 0 ? arena_format(arena, CONTENTS "%s", path + 1) : path;
}

/* A file that is there already is the user's, so it is covered and not replaced. */
static bool cover_existing(const char *content, const char *path, struct error *error) {
    AUTO_CLOSE int source = open(content, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int target = open(path, O_PATH | O_CLOEXEC);
    struct stat ours;
    struct stat theirs;
    if (fstat(source, &ours) < 0 || fstat(target, &theirs) < 0 || !S_ISREG(theirs.st_mode))
        return fail(
            error, "cannot give the sandbox its %s: something other than a file is there; remove that", path);
    return file_is_same(&ours, &theirs) || cover_with(source, target) ||
           fail(error, "cannot cover %s: %m", path);
}

static bool link_one(const char *content, const char *path, struct error *error) {
    struct error unheeded; /* the link then fails too */
    folder_make_parent(path, 0700, &unheeded);
    if (symlink(content, path) == 0)
        return true;
    return errno == EEXIST
               ? cover_existing(content, path, error)
               : fail(error, "cannot give the sandbox its %s: %m; that folder must be writable", path);
}

bool home_files_link(struct arena *arena, const generated_file_vector *files, const char *home,
                     struct error *error) {
    vector_each (file, files) {
        const char *below = path_below(CONTENTS, file->path);
        if (below && !link_one(file->path, arena_format(arena, "%s%s", home, below), error))
            return false;
    }
    return true;
}
