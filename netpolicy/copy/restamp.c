#include "netpolicy/copy/restamp.h"

#include "base/checksum.h"
#include "base/file.h"
#include "netpolicy/copy/git.h"
#include "netpolicy/git/index.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* The status fields with which an entry of the index starts (gitformat-index(5)). */
enum word {
    CHANGED,
    CHANGED_NANOSECONDS,
    MODIFIED,
    MODIFIED_NANOSECONDS,
    DEVICE,
    INODE,
    MODE,
    USER,
    GROUP,
    SIZE,
    WORD_COUNT,
};

struct restamping {
    struct copy *copy;
    const struct repository *repository;
    uint64_t written; /* when the host's index was written */
    struct buffer hidden;
};

static uint64_t time_at(const uint32_t *words, enum word seconds) {
    return (uint64_t)be32toh(words[seconds]) * NANOSECONDS + be32toh(words[seconds + 1]);
}

static bool is_left_out(const struct copy *copy, char *path) {
    const struct tree_node *node = NULL;
    for (char *slash = NULL; !(node = tree_find(&copy->manifest, path)) && (slash = strrchr(path, '/'));)
        *slash = 0;
    return node && node->is_hidden && !node->stamp.mode;
}

static void restamp_entry(const struct index_entry *entry, void *context) {
    struct restamping *restamping = context;
    uint32_t words[WORD_COUNT];
    memcpy(words, entry->stored.data, sizeof words);
    AUTO_FREE char *path = memory_format("%s/%.*s", restamping->repository->path, SLICE_ARGS(entry->path));
    const struct tree_node *node = tree_find(&restamping->copy->manifest, path);
    if (!node || node->is_hidden) {
        if (is_left_out(restamping->copy, path) && !S_ISDIR(be32toh(words[MODE])))
            buffer_append_format(&restamping->hidden, "%.*s%c", SLICE_ARGS(entry->path), 0);
        return;
    }
    /* A file as new as the index may have changed since git looked at it. */
    const struct stamp *source = &node->source;
    if (time_at(words, CHANGED) != source->changed || time_at(words, MODIFIED) != source->modified ||
        be32toh(words[INODE]) != (uint32_t)source->inode || be32toh(words[SIZE]) != (uint32_t)source->size ||
        source->modified >= restamping->written)
        return;
    words[CHANGED] = htobe32((uint32_t)(node->stamp.changed / NANOSECONDS));
    words[CHANGED_NANOSECONDS] = htobe32((uint32_t)(node->stamp.changed % NANOSECONDS));
    words[INODE] = htobe32((uint32_t)node->stamp.inode);
    words[USER] = words[GROUP] = htobe32(restamping->copy->inside_id);
    memcpy((char *)entry->stored.data, words, sizeof words); /* in the buffer of restamp_file() */
}

static bool restamp_file(struct restamping *restamping, const char *path, struct error *error) {
    AUTO_BUFFER struct buffer index = {0};
    if (!file_read(path, INT32_MAX, &index, error))
        return false;
    /* The result does not matter: an index that the gate would refuse, such as a sparse one, is fine in a
     * copy. */
    git_index_read(buffer_slice(&index), restamping->repository->is_sha256 ? SHA256_SIZE : SHA1_SIZE,
                   restamp_entry, restamping);
    return file_write(path, 0666, buffer_slice(&index), error);
}

/* The work tree is a folder without the project's files, so git reads none of them and runs no filter. */
static bool update(const struct restamping *restamping, const char *git_folder, const char *const *arguments,
                   struct error *error) {
    struct copy *copy = restamping->copy;
    const char *borrowed = copy_borrowed_path(copy, restamping->repository);
    struct repository own = {.checkout = borrowed, .git_folder = git_folder};
    const char *const *variables =
        GIT_WORDS(copy_git_alternate(copy, borrowed), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1");
    return copy_git_in(copy, &own,
                       (struct git_call){.arguments = arguments,
                                         .variables = variables,
                                         .input = buffer_slice(&restamping->hidden)},
                       NULL, error);
}

bool restamp_index(struct copy *copy, const struct repository *repository, const char *git_folder,
                   struct error *error) {
    const char *path = path_absolute(&copy->arena, git_folder, "index");
    struct stat status;
    if (stat(path, &status) < 0)
        return errno == ENOENT || fail(error, "cannot read %s: %m", path);
    struct restamping restamping = {
        .copy = copy, .repository = repository, .written = stamp_from_status(&status).modified};
    /* The first run of git rewrites the index in its plainest form. The second renews the checksum after our
     * changes. */
    bool is_done =
        update(&restamping, git_folder,
               GIT_WORDS("update-index", "--no-split-index", "--index-version=2", "--no-untracked-cache",
                         "--no-fsmonitor"),
               error) &&
        restamp_file(&restamping, path, error) &&
        update(&restamping, git_folder,
               GIT_WORDS("update-index", "--force-write-index", "--skip-worktree", "-z", "--stdin"), error);
    buffer_free(&restamping.hidden);
    return is_done;
}
