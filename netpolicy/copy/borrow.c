#include "netpolicy/copy/borrow.h"

#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/copy/parallel.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    ALTERNATE_DEPTH_LIMIT = 5, /* git's own */
    PASS_LIMIT = 20,
    OBJECTS_IN_A_JOB = 256,
};

struct loan {
    int from;
    int to;
    bool wants_packs;
    node_vector nodes;
    atomic_bool has_missed;
};

/* Only objects and packs are lent. The other files are caches, or are still being written. */
static enum tree_verdict judge(void *context, struct tree_node *node, struct error *error) {
    struct loan *loan = context;
    if (!node->path[1])
        return TREE_KEEP;
    const char *name = tree_name(node->path);
    bool is_wanted = loan->wants_packs ? strcmp(node->path, "0/pack") == 0 ||
                                             (strncmp(name, "tmp_", 4) != 0 && name[0] != '.' &&
                                              strchr(name, '.') && name[0] != 'm')
                                       : !name[strspn(name, "0123456789abcdef")];
    if (!is_wanted || (!S_ISDIR(node->stamp.mode) && !S_ISREG(node->stamp.mode)))
        return TREE_DROP;
    if (!S_ISDIR(node->stamp.mode) || mkdirat(loan->to, node->path + 2, 0755) == 0 || errno == EEXIST)
        return TREE_KEEP;
    error_set(error, "cannot make %s: %m", node->path + 2);
    return TREE_FAIL;
}

static bool lend(struct loan *loan, const char *path) {
    AUTO_CLOSE int folder = tree_open_parent(&loan->from, path);
    if (folder >= 0 && (linkat(folder, tree_name(path), loan->to, path + 2, 0) == 0 || errno == EEXIST))
        return true;
    if (content_duplicate(&loan->from, path, loan->to, path + 2) || errno == EEXIST)
        return true;
    loan->has_missed = true;
    return errno == ENOENT;
}

static bool lend_some(void *context, size_t job, struct error *error) {
    struct loan *loan = context;
    for (size_t i = job * OBJECTS_IN_A_JOB; i < (job + 1) * OBJECTS_IN_A_JOB && i < loan->nodes.count; i++)
        if (S_ISREG(loan->nodes.items[i].stamp.mode) && !lend(loan, loan->nodes.items[i].path))
            return fail(error, "%s: %m", loan->nodes.items[i].path + 2);
    return true;
}

static bool lend_all(struct loan *loan, bool wants_packs, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    loan->wants_packs = wants_packs;
    loan->nodes = (node_vector){0};
    return tree_read(
               &arena,
               &(struct tree_reading){.tops = &loan->from, .top_count = 1, .judge = judge, .context = loan},
               &loan->nodes, error) &&
           parallel_run(loan->nodes.count / OBJECTS_IN_A_JOB + 1, lend_some, loan, error);
}

/* `git gc` puts an object in its new place before it removes the old one. So if the loose ones are taken
 * before the packs, and nothing vanished between being listed and being taken, we have them all. */
static bool borrow_folder(const char *source, const char *target, struct error *error) {
    AUTO_CLOSE int from = folder_open(AT_FDCWD, source);
    if (from < 0)
        return errno == ENOENT || fail(error, "cannot open %s: %m", source);
    if (!folder_make(target, 0755, error))
        return false;
    AUTO_CLOSE int to = folder_open(AT_FDCWD, target);
    for (int pass = 0; pass < PASS_LIMIT; pass++) {
        struct loan loan = {.from = from, .to = to};
        if (!lend_all(&loan, false, error) || !lend_all(&loan, true, error))
            return fail_within(error, "cannot borrow from %s", source);
        if (!loan.has_missed)
            return true;
    }
    return fail(error, "cannot borrow from %s: git keeps repacking it", source);
}

static bool borrow_chain(struct arena *arena, const char *objects, const char *target, int depth,
                         struct error *error) {
    AUTO_BUFFER struct buffer alternates = {0};
    const char *lfs = "../lfs/objects";
    if (!borrow_folder(objects, path_absolute(arena, target, "objects"), error) ||
        !borrow_folder(path_absolute(arena, objects, lfs), path_absolute(arena, target, lfs + 3), error))
        return false;
    if (depth)
        folder_read_file(AT_FDCWD, path_absolute(arena, objects, "info/alternates"), 16 * PATH_MAX,
                         &alternates);
    for (struct slice rest = buffer_slice(&alternates), line; (line = slice_take_word(&rest, "\n")).length;) {
        AUTO_FREE char *next =
            realpath(path_absolute(arena, objects, arena_copy(arena, line.data, line.length)), NULL);
        if (next && !borrow_chain(arena, next, target, depth - 1, error))
            return false;
    }
    return true;
}

bool borrow_objects(struct copy *copy, const struct repository *repository, const char *common,
                    bool follows_alternates, struct error *error) {
    const char *objects = path_absolute(&copy->arena, common, "objects");
    AUTO_FREE char *resolved = follows_alternates ? realpath(objects, NULL) : NULL;
    return borrow_chain(&copy->arena, resolved ? resolved : objects, copy_borrowed_path(copy, repository),
                        follows_alternates ? ALTERNATE_DEPTH_LIMIT : 0, error);
}

bool borrow_more(struct copy *copy, const struct repository *repository, const char *git_folder,
                 struct error *error) {
    return borrow_folder(path_absolute(&copy->arena, git_folder, "objects"),
                         path_absolute(&copy->arena, copy_borrowed_path(copy, repository), "objects"), error);
}
