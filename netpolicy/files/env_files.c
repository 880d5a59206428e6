#include "netpolicy/files/env_files.h"

#include "base/file.h"
#include "netpolicy/files/covers.h"
#include "netpolicy/files/folder.h"
#include "netpolicy/files/stamps.h"

#include <fcntl.h>
#include <sys/xattr.h>

/* Its value is the file's stamp, so it lapses when the file is edited, copied or replaced. */
#define MARK "user.netpolicy.made"

static int open_file(int folder, const char *name) {
    return openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

bool env_file_is_marked(int folder, const char *name) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int file = open_file(folder, name);
    char mark[128] = {0};
    return file >= 0 && fgetxattr(file, MARK, mark, sizeof mark - 1) > 0 &&
           strcmp(mark, stamp_take(&arena, file, "", STAMP_WRITTEN)) == 0;
}

bool env_file_mark(int folder, const char *name) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int file = open_file(folder, name);
    const char *mark = file < 0 ? NULL : stamp_take(&arena, file, "", STAMP_WRITTEN);
    return mark && fsetxattr(file, MARK, mark, strlen(mark), 0) == 0;
}

const char *env_file_place(struct arena *arena, int folder, const char *name) {
    return arena_format(arena, "%s/%s", stamp_take(arena, folder, "", STAMP_IDENTITY), name);
}

static bool is_as_committed(const struct finding *file) {
    return file->is_tracked && folder_file_equals(AT_FDCWD, file->path, file->committed);
}

void env_file_cover(const struct findings *findings, const struct finding *file) {
    struct arena *arena = findings->plan->arena;
    struct mount *mount = findings->mount;
    if (file->type == DT_LNK)
        covers_add_resolved(arena, mount, file->path, COVER_STAND_IN);
    else if (is_as_committed(file) && (mount->kind == MOUNT_WRITABLE || mount->is_copied))
        findings_add_fact(findings, (struct fact){FACT_COMMITTED_ENV_FILE, .path = file->path,
                                                  .text = slice_of(stamp_take(arena, AT_FDCWD, file->path,
                                                                              STAMP_WRITTEN))});
    else
        covers_add(arena, mount,
                   (struct cover){COVER_STAND_IN, path_below(mount->source, file->path),
                                  .content = file->committed, .is_tracked = file->is_tracked,
                                  .may_move = true, .may_remove = file->is_in_ignored_folder});
}
