#include "netpolicy/guards/env_marks.h"

#include "base/file.h"
#include "netpolicy/host/stamps.h"

#include <fcntl.h>
#include <sys/xattr.h>

/* The value of this extended attribute is the file's stamp, so the mark lapses when the file is edited,
 * copied or replaced. */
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

bool env_file_was_marked(const char *path) {
    return lgetxattr(path, MARK, NULL, 0) >= 0;
}

bool env_file_mark(int folder, const char *name) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int file = open_file(folder, name);
    const char *mark = file < 0 ? NULL : stamp_take(&arena, file, "", STAMP_WRITTEN);
    return mark && fsetxattr(file, MARK, mark, strlen(mark), 0) == 0;
}

bool env_file_was_hidden(const fact_vector *facts, const char *path) {
    AUTO_ARENA struct arena arena = {0};
    struct slice identity = slice_of(stamp_take(&arena, AT_FDCWD, path, STAMP_IDENTITY));
    vector_each (fact, facts)
        if (fact->kind == FACT_STAMP && identity.length && slice_equals(fact->text, identity))
            return facts_find(facts, FACT_HIDDEN, path);
    return false;
}

const char *env_file_place(struct arena *arena, int folder, const char *name) {
    return arena_format(arena, "%s/%s", stamp_take(arena, folder, "", STAMP_IDENTITY), name);
}
