#include "netpolicy/copy/ignored.h"

#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/copy/git.h"

#include <fcntl.h>
#include <sys/wait.h>

enum {
    RULES_SIZE_LIMIT = 1024 * 1024
};

/* The host's git must not run in the copy, so it gets a work tree with nothing but the .gitignore files. */
struct rules {
    struct copy *copy;
    const struct repository *repository;
    const char *top;
    const char *prefix; /* the copied folder below the checkout: "" or "/a/b" */
    struct table seen;
};

static bool add_rules(struct rules *rules, int folder, const char *below, struct error *error) {
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FREE char *path = memory_format("%s%s/.gitignore", rules->top, below);
    return folder < 0 || !folder_read_file(folder, ".gitignore", RULES_SIZE_LIMIT, &text) ||
           (folder_make_parent(path, 0700, error) && file_write(path, 0600, buffer_slice(&text), error));
}

static bool add_rules_from_host(struct rules *rules, struct error *error) {
    struct arena *arena = &rules->copy->arena;
    for (const char *slash = rules->prefix; (slash = strchr(slash, '/')); slash++) {
        const char *below = arena_copy(arena, rules->prefix, (size_t)(slash - rules->prefix));
        AUTO_CLOSE int folder =
            folder_open(AT_FDCWD, arena_format(arena, "%s%s", rules->repository->checkout, below));
        if (!add_rules(rules, folder, below, error))
            return false;
    }
    return true;
}

static bool add_rules_above(struct rules *rules, const char *path, struct error *error) {
    size_t start = strlen(rules->repository->path);
    for (const char *slash = path + start; (slash = strchr(slash, '/')); slash++) {
        struct slice parent = {path, (size_t)(slash - path)};
        if (!table_add(&rules->seen, NULL, parent, rules))
            continue;
        AUTO_FREE char *name = memory_format("%.*s", SLICE_ARGS(parent));
        AUTO_FREE char *below = memory_format("%s%s", rules->prefix, name + start);
        AUTO_CLOSE int folder = tree_open(rules->copy->trees, name, O_PATH | O_DIRECTORY, 0);
        if (!add_rules(rules, folder, below, error))
            return false;
    }
    return true;
}

static bool ask_git(struct review *review, struct rules *rules, struct error *error) {
    struct copy *copy = review->copy;
    AUTO_TABLE struct table asked = {0};
    AUTO_BUFFER struct buffer paths = {0};
    vector_each (change, &review->changes) {
        if (change->before || change->edit || change->ignored ||
            copy_find_repository(copy, change->path) != rules->repository)
            continue;
        if (!rules->top &&
            (!(rules->top = copy_make_scratch(
                   copy,
                   arena_format(&copy->arena, "rules-%td", rules->repository - copy->repositories.items),
                   error)) ||
             !add_rules_from_host(rules, error)))
            return false;
        if (!add_rules_above(rules, change->path, error))
            return false;
        AUTO_FREE char *path =
            memory_format(".%s%s%s", rules->prefix, change->path + strlen(rules->repository->path),
                          change->is_folder ? "/" : "");
        table_put(&asked, NULL, slice_of(path), change);
        buffer_append(&paths, (struct slice){path, strlen(path) + 1});
    }
    AUTO_BUFFER struct buffer output = {0};
    struct git_call call = {.folder = rules->top,
                            .arguments = GIT_WORDS("check-ignore", "--no-index", "-z", "--stdin"),
                            .variables = GIT_WORDS("GIT_FLUSH=0"),
                            .input = buffer_slice(&paths)};
    if (asked.count && !copy_git_in(copy, rules->repository, call, &output, error) &&
        copy->git_status != W_EXITCODE(1, 0))
        return fail_within(error, "cannot tell what git ignores in %s", rules->repository->checkout);
    for (struct slice rest = buffer_slice(&output); rest.length;) {
        struct change *change = table_get(&asked, NULL, slice_take_until(&rest, 0));
        if (change)
            change->ignored = strlen(change->path);
    }
    return true;
}

static bool was_ignored(const struct copy *copy, struct slice path) {
    AUTO_FREE char *name = memory_format("%.*s", SLICE_ARGS(path));
    const struct tree_node *node = tree_find(&copy->manifest, name);
    return node && node->is_ignored;
}

/* Points each ignored change at the outermost ignored folder that holds it, by which it is listed and named.
 */
static void find_outermost(struct review *review) {
    AUTO_TABLE struct table new_folders = {0};
    vector_each (change, &review->changes) {
        if (change->edit)
            change->ignored = 0; /* a committed file is not ignored */
        if (!change->ignored)
            continue;
        struct slice parent = tree_parent(change->path);
        const struct change *folder = table_get(&new_folders, NULL, parent);
        for (; !folder && parent.length > 1 && was_ignored(review->copy, parent);
             parent.length = (size_t)((const char *)memrchr(parent.data, '/', parent.length) - parent.data))
            change->ignored = parent.length;
        if (folder)
            change->ignored = folder->ignored;
        if (change->is_folder)
            table_put(&new_folders, NULL, slice_of(change->path), change);
    }
}

bool ignored_mark(struct review *review, struct error *error) {
    struct copy *copy = review->copy;
    vector_each (change, &review->changes)
        if (change->before
                ? change->before->is_ignored
                : change->history && was_ignored(copy, slice_of(change->history->repository->path)))
            change->ignored = strlen(change->path);
    vector_each (repository, &copy->repositories) {
        const char *prefix = path_below(repository->checkout, copy_host_path(copy, repository->path));
        struct rules rules = {.copy = copy, .repository = repository, .prefix = prefix ? prefix : ""};
        bool is_asked = !folder_has(AT_FDCWD, repository->git_folder) || ask_git(review, &rules, error);
        table_free(&rules.seen);
        if (!is_asked)
            return false;
    }
    find_outermost(review);
    return true;
}
