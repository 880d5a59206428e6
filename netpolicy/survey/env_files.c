#include "netpolicy/survey/env_files.h"

#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/host/stamps.h"
#include "netpolicy/host/taint.h"
#include "netpolicy/mounts/covers.h"

#include <fcntl.h>

static bool is_as_committed(const struct finding *file) {
    return file->is_tracked && folder_file_equals(AT_FDCWD, file->path, file->committed);
}

void env_file_cover(const struct findings *findings, const struct finding *file) {
    struct arena *arena = findings->survey->arena;
    struct mount *mount = findings->mount;
    /* The user may lift the cover. The sweeper then leaves the file untainted if it has not changed. */
    if (mount->kind == MOUNT_WRITABLE && !file->is_tracked)
        findings_add_fact(findings, (struct fact){.kind = FACT_STAMP,
                                                  .text = slice_of(stamp_take(arena, AT_FDCWD, file->path,
                                                                              STAMP_CHANGED))});
    /* A commit that is accepted from a copy could untrack the file, which would then look like the user's. */
    if (mount->is_copied && file->is_tracked && name_is_searched_for_keys(basename(file->path)))
        taint_add(AT_FDCWD, file->path);
    if (file->type == DT_LNK)
        covers_add_resolved(arena, mount, file->path, COVER_STAND_IN);
    else if (is_as_committed(file) && (mount->kind == MOUNT_WRITABLE || mount->is_copied))
        findings_add_fact(findings, (struct fact){.kind = FACT_COMMITTED_ENV_FILE,
                                                  .path = file->path,
                                                  .text = slice_of(stamp_take(arena, AT_FDCWD, file->path,
                                                                              STAMP_WRITTEN))});
    else
        covers_add(arena, mount,
                   (struct cover){.kind = COVER_STAND_IN,
                                  .path = path_below(mount->source, file->path),
                                  .content = file->committed,
                                  .is_tracked = file->is_tracked,
                                  .may_move = true,
                                  .may_remove = file->is_in_ignored_folder});
}
