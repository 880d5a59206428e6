#include "netpolicy/copy/duplicate.h"

#include "base/file.h"
#include "netpolicy/copy/parallel.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    NODES_IN_A_JOB = 256,
    SMALL_FILE_SIZE = 32 * 1024, /* up to here, writing costs no more than sharing blocks */
    BASES_HELD = 1024 * 1024,
};

struct duplication {
    struct copy *copy;
    atomic_uint_fast64_t bases_size;
};

/* Neighbours in the manifest share a folder, and their bases are written together. */
struct job {
    struct duplication *duplication;
    struct slice parent;
    int from;
    int to;
    struct buffer bases;
    struct tree_node *first_unsaved;
};

bool duplicate_leave_out(struct tree_node *node) {
    if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP && errno != EACCES)
        return false;
    *node = (struct tree_node){.path = node->path, .is_hidden = errno == EACCES};
    return true;
}

static bool duplicate_link(struct job *job, struct tree_node *node, const char *name) {
    char text[PATH_MAX] = {0};
    struct stat status;
    if (fstatat(job->from, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        readlinkat(job->from, name, text, sizeof text - 1) < 0)
        return duplicate_leave_out(node);
    node->source = stamp_from_status(&status);
    node->has_base = true;
    buffer_append(&job->bases, slice_of(text));
    if (symlinkat(text, job->to, name) < 0 ||
        utimensat(job->to, name, (struct timespec[]){status.st_atim, status.st_mtim}, AT_SYMLINK_NOFOLLOW) <
            0 ||
        fstatat(job->to, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    node->stamp = stamp_from_status(&status);
    return true;
}

/* The source may be written meanwhile, so the base is taken from what went into the copy, and not read from
 * the source again. */
static bool write_content(struct job *job, struct tree_node *node, int from, int to) {
    struct content content = {.file = from, .offset = 0, .size = node->source.size, .mode = S_IFREG};
    node->has_base = !node->is_ignored && content.size <= CONTENT_TEXT_LIMIT;
    if (content.size > SMALL_FILE_SIZE)
        return content_write(&content, to) &&
               (!node->has_base ||
                content_read(&(struct content){.file = to, .offset = 0, .size = content.size}, &job->bases));
    char *bytes = buffer_reserve(&job->bases, content.size);
    ssize_t size = read(from, bytes, content.size);
    if (size > 0 && node->has_base)
        buffer_commit(&job->bases, (size_t)size);
    return size >= 0 && descriptor_write(to, (struct slice){bytes, (size_t)size});
}

static bool duplicate_file(struct job *job, struct tree_node *node, const char *name) {
    AUTO_CLOSE int from = openat(job->from, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    errno = from < 0 ? errno : ENOENT;
    if (from < 0 || fstat(from, &status) < 0 || !S_ISREG(status.st_mode))
        return duplicate_leave_out(node);
    node->source = stamp_from_status(&status);
    AUTO_CLOSE int to =
        openat(job->to, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, (status.st_mode & 0777) | S_IRUSR);
    if (to < 0 || !write_content(job, node, from, to) ||
        futimens(to, (struct timespec[]){status.st_atim, status.st_mtim}) < 0 || fstat(to, &status) < 0)
        return false;
    node->stamp = stamp_from_status(&status);
    return true;
}

static bool duplicate_node(struct job *job, struct tree_node *node) {
    const struct copy *copy = job->duplication->copy;
    if (!slice_equals(job->parent, tree_parent(node->path))) {
        descriptor_close(&job->from);
        descriptor_close(&job->to);
        job->parent = SLICE("");
        if ((job->from = tree_open_parent(copy->sources, node->path)) < 0)
            return duplicate_leave_out(node);
        job->to = tree_open_parent(copy->trees, node->path);
        job->parent = tree_parent(node->path);
    }
    node->base = buffer_length(&job->bases);
    return (S_ISLNK(node->stamp.mode) ? duplicate_link : duplicate_file)(job, node, tree_name(node->path));
}

static bool save_bases(struct job *job, struct tree_node *end) {
    struct slice bases = buffer_slice(&job->bases);
    uint64_t start = atomic_fetch_add(&job->duplication->bases_size, bases.length);
    for (; job->first_unsaved < end; job->first_unsaved++)
        job->first_unsaved->base += start;
    buffer_clear(&job->bases);
    errno = ENOSPC; /* if only a part is written */
    return pwrite(job->duplication->copy->bases, bases.data, bases.length, (off_t)start) ==
           (ssize_t)bases.length;
}

static bool duplicate_some(void *context, size_t index, struct error *error) {
    struct duplication *duplication = context;
    const node_vector *nodes = &duplication->copy->manifest;
    size_t left = nodes->count - index * NODES_IN_A_JOB;
    struct tree_node *node = nodes->items + index * NODES_IN_A_JOB;
    struct tree_node *end = node + (left < NODES_IN_A_JOB ? left : NODES_IN_A_JOB);
    struct job job = {.duplication = duplication, .from = -1, .to = -1, .first_unsaved = node};
    bool is_done = true;
    for (; node < end && is_done; node++)
        is_done =
            ((!node->stamp.mode || S_ISDIR(node->stamp.mode) || duplicate_node(&job, node)) &&
             ((node + 1 < end && buffer_length(&job.bases) < BASES_HELD) || save_bases(&job, node + 1))) ||
            fail(error, "cannot copy .%s: %m", node->path + 1);
    descriptor_close(&job.from);
    descriptor_close(&job.to);
    buffer_free(&job.bases);
    return is_done;
}

bool duplicate_files(struct copy *copy, struct error *error) {
    vector_each (node, &copy->manifest)
        if (S_ISDIR(node->stamp.mode) && mkdirat(copy->data, node->path, 0700) < 0 && errno != EEXIST)
            return fail(error, "cannot copy .%s: %m", node->path + 1);
    struct duplication duplication = {.copy = copy};
    mode_t mask = umask(0);
    bool is_done = parallel_run((copy->manifest.count + NODES_IN_A_JOB - 1) / NODES_IN_A_JOB, duplicate_some,
                                &duplication, error);
    umask(mask);
    return is_done;
}

bool duplicate_stand_in(struct copy *copy, struct tree_node *node, struct slice content,
                        struct error *error) {
    struct stamp source;
    struct stat status;
    tree_stamp(copy->sources, node->path, &source);
    AUTO_CLOSE int file =
        tree_open(copy->trees, node->path, O_WRONLY | O_CREAT | O_EXCL, (source.mode & 0777) | 0600);
    off_t end = lseek(copy->bases, 0, SEEK_END);
    if (file < 0 || !descriptor_write(file, content) || !descriptor_write(copy->bases, content) ||
        fstat(file, &status) < 0)
        return fail(error, "cannot copy .%s: %m", node->path + 1);
    node->stamp = stamp_from_status(&status);
    node->base = (uint64_t)end;
    node->has_base = true;
    return true;
}

bool duplicate_finish_folders(struct copy *copy, struct error *error) {
    vector_each (node, &copy->manifest) {
        if (!S_ISDIR(node->stamp.mode))
            continue;
        struct timespec time = {(time_t)(node->source.modified / NANOSECONDS),
                                (long)(node->source.modified % NANOSECONDS)};
        AUTO_CLOSE int folder = tree_open(copy->trees, node->path, O_RDONLY | O_DIRECTORY, 0);
        if (folder < 0 || futimens(folder, (struct timespec[]){time, time}) < 0 ||
            fchmod(folder, (node->source.mode & 0777) | S_IRUSR | S_IXUSR) < 0)
            return fail(error, "cannot copy .%s: %m", node->path + 1);
    }
    return true;
}
