#include "netpolicy/gate/handle_requests.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SENT_AHEAD_LIMIT = 64 * 1024
};

static struct handle *new_handle(struct fuse_file_info *info) {
    struct handle *handle = memory_new(sizeof *handle);
    handle->file.real = handle->locked = -1;
    list_append(&kernel.handles, &handle->link);
    info->fh = (uint64_t)handle;
    return handle;
}

static void free_handle(struct handle *handle) {
    open_file_close(&handle->file);
    descriptor_close(&handle->locked);
    list_remove(&handle->link);
    arena_free(&handle->arena);
    free(handle);
}

/* Counts an opening of the node. The kernel may forget a node as soon as it has sent the release, so each
 * opening holds a reference of its own. */
static int hold(struct node *node, struct open_file *file, struct fuse_file_info *info) {
    int problem = node->open_count ? 0 : open_file_share(file, &node->file);
    node->open_count += !problem;
    node->references += !problem;
    info->direct_io = file->is_shared;
    info->noflush = !file->draft || !list_is_linked(&file->writing);
    return problem;
}

static bool looks_the_same(const struct stat *a, const struct stat *b) {
    return a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
           a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/* Puts a small file's content into the kernel's cache, which saves the reader a request. This cannot
 * deadlock, since nobody has the node open and so none of its pages is locked. */
static bool send_content_ahead(const struct node *node, const struct open_file *file, size_t size) {
    char content[SENT_AHEAD_LIMIT];
    struct fuse_bufvec vector = FUSE_BUFVEC_INIT(size);
    vector.buf[0].mem = content;
    return size <= sizeof content && pread(open_file_descriptor(file), content, size, 0) == (ssize_t)size &&
           fuse_lowlevel_notify_store(kernel.session, (fuse_ino_t)node, 0, &vector, FUSE_BUF_NO_SPLICE) == 0;
}

/* All who have a node open share its pages in the kernel, so they must have the same file. */
static int open_node(struct node *node, struct fuse_file_info *info, struct open_file *file) {
    struct gate_place place;
    struct stat status;
    bool writes = info->flags & (O_ACCMODE | O_TRUNC);
    if (node->open_count && !writes && node->file.is_readable) {
        /* A read-only file, such as a pack, does not change. */
        info->keep_cache = !node->file.is_shared && !(node->status.st_mode & S_IWUSR);
        return open_file_share(&node->file, file);
    }
    int problem = nodes_find_place(&kernel.nodes, node, NULL, &place);
    if (!problem && node->open_count && (gate_status(&place, &status) || !node_holds(node, &status)))
        return ESTALE;
    problem = problem ? problem : gate_open_file(&place, info->flags & ~(O_CREAT | O_EXCL), 0, file);
    problem = problem ? problem : open_file_status(file, &status);
    if (problem)
        return problem;
    if (!looks_the_same(&node->status, &status)) /* the host has replaced it since the look-up */
        fuse_lowlevel_notify_inval_inode(kernel.session, (fuse_ino_t)node, -1, 0);
    if (node->status.st_size != status.st_size || writes || file->is_shared || node->open_count)
        return 0;
    bool is_cached = place.role == ROLE_OBJECT && node->was_opened;
    info->keep_cache = is_cached || send_content_ahead(node, file, (size_t)status.st_size);
    node->was_opened = true;
    return 0;
}

static void on_open(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info) {
    struct handle *handle = new_handle(info);
    int problem = open_node(kernel_node(number), info, &handle->file);
    problem = problem ? problem : hold(kernel_node(number), &handle->file, info);
    if (!problem) {
        fuse_reply_open(request, info);
        return;
    }
    free_handle(handle);
    fuse_reply_err(request, problem);
}

static void on_create(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
                      struct fuse_file_info *info) {
    struct handle *handle = new_handle(info);
    struct gate_place place;
    struct stat status;
    struct fuse_entry_param entry = {0};
    int problem = kernel_find_place(parent, name, &place);
    problem = problem ? problem : gate_open_file(&place, info->flags | O_CREAT, mode, &handle->file);
    problem = problem ? problem : open_file_status(&handle->file, &status);
    problem = problem ? problem : kernel_make_entry(parent, &place, name, &status, &entry);
    problem = problem ? problem : hold(kernel_node(entry.ino), &handle->file, info);
    if (!problem) {
        fuse_reply_create(request, &entry, info);
        return;
    }
    free_handle(handle);
    fuse_reply_err(request, problem);
}

static void on_read(fuse_req_t request, fuse_ino_t number, size_t size, off_t offset,
                    struct fuse_file_info *info) {
    static struct buffer data;
    ssize_t count =
        pread(open_file_descriptor(&kernel_handle(info)->file), buffer_reserve(&data, size), size, offset);
    if (count < 0)
        fuse_reply_err(request, errno);
    else
        fuse_reply_buf(request, data.memory, (size_t)count);
}

static void on_write(fuse_req_t request, fuse_ino_t number, const char *data, size_t size, off_t offset,
                     struct fuse_file_info *info) {
    int problem = open_file_write(&kernel_handle(info)->file, (struct slice){data, size}, (uint64_t)offset);
    if (problem)
        fuse_reply_err(request, problem);
    else
        fuse_reply_write(request, size);
}

static void on_flush(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info) {
    fuse_reply_err(request, open_file_flush(&kernel_handle(info)->file));
}

static void on_fsync(fuse_req_t request, fuse_ino_t number, int only_data, struct fuse_file_info *info) {
    fuse_reply_err(request, open_file_sync(&kernel_handle(info)->file));
}

static void on_release(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info) {
    struct node *node = kernel_node(number);
    free_handle(kernel_handle(info));
    if (!--node->open_count)
        open_file_close(&node->file);
    nodes_forget(&kernel.nodes, node, 1);
    fuse_reply_err(request, 0);
}

/* Opens the real file once more for locking, since the content's descriptor may be shared with other handles
 * and a lock must not be. A file that the host does not have needs no lock. It returns false after it has
 * replied with an error. */
static bool open_to_lock(fuse_req_t request, fuse_ino_t number, struct handle *handle) {
    struct gate_place place;
    if (handle->locked >= 0 || kernel_find_place(number, NULL, &place) != 0)
        return true;
    handle->locked = place_open(&place, list_is_linked(&handle->file.writing) ? O_RDWR : O_RDONLY, 0);
    if (handle->locked >= 0 || errno == ENOENT)
        return true;
    fuse_reply_err(request, ENOLCK);
    return false;
}

static void on_getlk(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info,
                     struct flock *range) {
    if (open_to_lock(request, number, kernel_handle(info)))
        range_lock_test(request, kernel_handle(info)->locked, range);
}

static void on_setlk(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info, struct flock *range,
                     int waits) {
    if (range->l_type == F_UNLCK || open_to_lock(request, number, kernel_handle(info)))
        range_lock_set(request, kernel_handle(info)->locked, range, waits);
}

static void on_flock(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info, int operation) {
    if (open_to_lock(request, number, kernel_handle(info)))
        range_lock_whole(request, kernel_handle(info)->locked, operation);
}

static void on_opendir(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info) {
    new_handle(info);
    fuse_reply_open(request, info);
}

static int list_afresh(fuse_ino_t number, struct handle *handle) {
    struct gate_place place;
    arena_free(&handle->arena);
    handle->entries = (entry_vector){0};
    int problem = kernel_find_place(number, NULL, &place);
    return problem ? problem : gate_list(&place, &handle->arena, &handle->entries);
}

static void on_readdir(fuse_req_t request, fuse_ino_t number, size_t size, off_t offset,
                       struct fuse_file_info *info) {
    struct handle *handle = kernel_handle(info);
    int problem = offset ? 0 : list_afresh(number, handle);
    AUTO_FREE char *records = memory_new(size);
    size_t length = 0;
    for (size_t i = (size_t)offset; !problem && i < handle->entries.count + 2; i++) {
        const struct entry *entry =
            i < 2 ? &(struct entry){i ? ".." : ".", DT_DIR} : &handle->entries.items[i - 2];
        size_t needed = fuse_add_direntry(
            request, records + length, size - length, entry->name,
            &(struct stat){.st_ino = UINT32_MAX, .st_mode = DTTOIF(entry->type)}, (off_t)i + 1);
        if (needed > size - length)
            break;
        length += needed;
    }
    if (problem)
        fuse_reply_err(request, problem == ESTALE ? ENOENT : problem);
    else
        fuse_reply_buf(request, records, length);
}

static void on_releasedir(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info) {
    free_handle(kernel_handle(info));
    fuse_reply_err(request, 0);
}

void handle_requests_add(struct fuse_lowlevel_ops *operations) {
    operations->open = on_open;
    operations->read = on_read;
    operations->write = on_write;
    operations->flush = on_flush;
    operations->release = on_release;
    operations->fsync = on_fsync;
    operations->opendir = on_opendir;
    operations->readdir = on_readdir;
    operations->releasedir = on_releasedir;
    operations->create = on_create;
    operations->getlk = on_getlk;
    operations->setlk = on_setlk;
    operations->flock = on_flock;
}

void handle_requests_close_all(void) {
    list_each (link, &kernel.handles)
        free_handle(CONTAINER_OF(link, struct handle, link));
}
