#include "netpolicy/rootfs/conda.h"

#include "base/file.h"
#include "base/folder.h"
#include "certs/bundle.h"
#include "netpolicy/mounts/covers.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* A writable prefix is left alone, since a mount there would keep conda from updating or removing the file.
 */
static bool replace_bundle(struct arena *arena, const char *prefix, struct error *error) {
    if (access(path_absolute(arena, prefix, "conda-meta"), F_OK) < 0)
        return true;
    const char *path = path_absolute(arena, prefix, "ssl/cacert.pem");
    AUTO_CLOSE int theirs = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    struct statvfs file_system;
    if (fstat(theirs, &status) < 0 || !S_ISREG(status.st_mode) || fstatvfs(theirs, &file_system) < 0 ||
        !(file_system.f_flag & ST_RDONLY))
        return true;
    AUTO_CLOSE int ours = open(bundle_paths[0], O_PATH | O_CLOEXEC);
    return cover_with(ours, theirs) || fail(error, "cannot put the sandbox's trust bundle at %s: %m", path);
}

static bool replace_in_installation(struct arena *arena, const char *top, struct error *error) {
    const char *environments = path_absolute(arena, top, "envs");
    entry_vector entries = {0};
    folder_read_path(arena, environments, &entries); /* most mounts have no such folder */
    vector_each (entry, &entries)
        if (!replace_bundle(arena, path_absolute(arena, environments, entry->name), error))
            return false;
    return replace_bundle(arena, top, error);
}

bool conda_replace_bundles(struct arena *arena, const struct mounts *mounts, const struct search_path *search,
                           struct error *error) {
    vector_each (mount, &mounts->user)
        if (!replace_in_installation(arena, mount->target, error))
            return false;
    vector_each (folder, &search->folders)
        if (folder->place && folder->place[0] == '/' &&
            !replace_bundle(arena, path_parent(arena, folder->place), error))
            return false;
    return true;
}
