#include "netpolicy/gate/server.h"

#include "netpolicy/gate/changes.h"
#include "netpolicy/gate/nodes.h"
#include "netpolicy/gate/range_locks.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

/* The kernel asks again for each name that the host may have given to another file, and gets its status with
 * the answer. So the status of a path is never older than the system call that uses it. */
#define STABLE_SECONDS 3600.0
#define STATUS_SECONDS 1.0

enum {
    LINGER_NS = 100 * 1000,
    SENT_AHEAD_LIMIT = 64 * 1024,
};

/* What the kernel has open. */
struct handle {
    struct list link;
    struct open_file file;
    int locked; /* the real file, once it is locked; else -1 */
    struct arena arena;
    entry_vector entries; /* of a folder */
};

static struct {
    struct nodes nodes;
    struct list handles;
    struct fuse_session *session;
} server;

static struct node *node_of(fuse_ino_t number) {
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives back what it was given */
    return number == FUSE_ROOT_ID ? &server.nodes.root : (struct node *)number;
}

static struct handle *handle_of(const struct fuse_file_info *info) {
    return (struct handle *)info->fh; /* NOLINT(performance-no-int-to-ptr) */
}

static int find_place(fuse_ino_t node, const char *name, struct gate_place *place) {
    return nodes_find_place(&server.nodes, node_of(node), name, place);
}

static struct stat as_shown(struct stat status) {
    status.st_uid = status.st_gid = INSIDE_ID;
    return status;
}

static int make_entry(fuse_ino_t parent, const struct gate_place *place, const char *name,
                      const struct stat *status, struct fuse_entry_param *entry) {
    struct node *node = nodes_look_up(&server.nodes, node_of(parent), name, status);
    bool is_stable =
        S_ISDIR(status->st_mode) ? place->is_stable || !place->below[0] : place->role == ROLE_OBJECT;
    *entry = (struct fuse_entry_param){.ino = (fuse_ino_t)node,
                                       .attr = as_shown(*status),
                                       .attr_timeout = STATUS_SECONDS,
                                       .entry_timeout = is_stable ? STABLE_SECONDS : 0};
    return node ? 0 : ENFILE;
}

static void reply_entry(fuse_req_t request, int problem, fuse_ino_t parent, const char *name,
                        const struct gate_place *place) {
    struct stat status;
    struct fuse_entry_param entry;
    problem = problem ? problem : gate_status(place, &status);
    problem = problem ? problem : make_entry(parent, place, name, &status, &entry);
    if (problem)
        fuse_reply_err(request, problem);
    else
        fuse_reply_entry(request, &entry);
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name) {
    struct gate_place place;
    reply_entry(request, find_place(parent, name, &place), parent, name, &place);
}

static void on_forget(fuse_req_t request, fuse_ino_t number, uint64_t count) {
    nodes_forget(&server.nodes, node_of(number), count);
    fuse_reply_none(request);
}

/* On ESTALE the kernel looks the path up afresh. */
static void on_getattr(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info) {
    struct node *node = node_of(number);
    struct stat status = {.st_mode = S_IFDIR | 0555, .st_nlink = 2};
    struct gate_place place;
    int problem = 0;
    if (node->open_count)
        problem = open_file_status(&node->file, &status);
    else if (number != FUSE_ROOT_ID && (find_place(number, NULL, &place) || gate_status(&place, &status) ||
                                        ((status.st_mode ^ node->status.st_mode) & S_IFMT)))
        problem = ESTALE;
    if (problem) {
        fuse_reply_err(request, problem);
        return;
    }
    node->status = status;
    status = as_shown(status);
    fuse_reply_attr(request, &status, STATUS_SECONDS);
}

static int resize(const struct gate_place *place, uint64_t size) {
    struct open_file file;
    int problem = gate_open_file(place, O_WRONLY, 0, &file);
    if (problem)
        return problem;
    problem = open_file_resize(&file, size);
    problem = problem ? problem : open_file_flush(&file);
    open_file_close(&file);
    return problem;
}

static struct timespec time_to_set(struct timespec time, int wanted, int given, int now) {
    if (wanted & now)
        return (struct timespec){.tv_nsec = UTIME_NOW};
    return wanted & given ? time : (struct timespec){.tv_nsec = UTIME_OMIT};
}

static int set_by_path(fuse_ino_t number, const struct stat *status, int wanted) {
    struct gate_place place;
    int problem = find_place(number, NULL, &place);
    if (!problem && (wanted & FUSE_SET_ATTR_MODE))
        problem = gate_set_mode(&place, status->st_mode);
    if (!problem && (wanted & FUSE_SET_ATTR_SIZE))
        problem = resize(&place, (uint64_t)status->st_size);
    const struct timespec times[] = {
        time_to_set(status->st_atim, wanted, FUSE_SET_ATTR_ATIME, FUSE_SET_ATTR_ATIME_NOW),
        time_to_set(status->st_mtim, wanted, FUSE_SET_ATTR_MTIME, FUSE_SET_ATTR_MTIME_NOW)};
    if (!problem && (wanted & (FUSE_SET_ATTR_ATIME | FUSE_SET_ATTR_MTIME)))
        problem = gate_set_times(&place, times);
    return problem;
}

/* Every file is shown as the sandbox's own, so a change of owner changes nothing. */
static void on_setattr(fuse_req_t request, fuse_ino_t number, struct stat *status, int wanted,
                       struct fuse_file_info *info) {
    int problem = 0;
    if (info && (wanted & FUSE_SET_ATTR_SIZE))
        problem = open_file_resize(&handle_of(info)->file, (uint64_t)status->st_size);
    else if (wanted & ~(FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID))
        problem = set_by_path(number, status, wanted);
    if (problem)
        fuse_reply_err(request, problem);
    else
        on_getattr(request, number, info);
}

static void on_readlink(fuse_req_t request, fuse_ino_t number) {
    struct gate_place place;
    char target[PATH_MAX] = {0};
    int problem = find_place(number, NULL, &place);
    AUTO_CLOSE int link = problem ? -1 : place_open(&place, O_PATH, 0);
    if (link < 0 || readlinkat(link, "", target, sizeof target - 1) < 0)
        fuse_reply_err(request, problem ? problem : errno);
    else
        fuse_reply_readlink(request, target);
}

static void on_mkdir(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode) {
    struct gate_place place;
    int problem = find_place(parent, name, &place);
    reply_entry(request, problem ? problem : gate_make_folder(&place, mode), parent, name, &place);
}

static void on_symlink(fuse_req_t request, const char *target, fuse_ino_t parent, const char *name) {
    struct gate_place place;
    int problem = find_place(parent, name, &place);
    reply_entry(request, problem ? problem : gate_make_link(&place, target), parent, name, &place);
}

/* A second name would be judged by other rules than the first. Git renames where it cannot link. */
static void on_link(fuse_req_t request, fuse_ino_t number, fuse_ino_t parent, const char *name) {
    fuse_reply_err(request, EPERM);
}

static void on_mknod(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode, dev_t device) {
    struct gate_place place;
    int problem = find_place(parent, name, &place);
    fuse_reply_err(request,
                   problem ? problem : place_refuse(&place, "only files and folders can be made here"));
}

static void remove_with(int (*remove)(const struct gate_place *), fuse_req_t request, fuse_ino_t parent,
                        const char *name) {
    struct gate_place place;
    int problem = find_place(parent, name, &place);
    if (!problem && !(problem = remove(&place)))
        nodes_note_removal(&server.nodes, node_of(parent), name);
    fuse_reply_err(request, problem);
}

static void on_unlink(fuse_req_t request, fuse_ino_t parent, const char *name) {
    remove_with(gate_remove, request, parent, name);
}

static void on_rmdir(fuse_req_t request, fuse_ino_t parent, const char *name) {
    remove_with(gate_remove_folder, request, parent, name);
}

static void on_rename(fuse_req_t request, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
                      const char *new_name, unsigned flags) {
    struct gate_place from;
    struct gate_place to;
    int problem = flags & ~RENAME_NOREPLACE ? EINVAL : find_place(parent, name, &from);
    problem = problem ? problem : find_place(new_parent, new_name, &to);
    if (!problem && !(problem = gate_rename(&from, &to, !flags)))
        nodes_note_rename(&server.nodes, node_of(parent), name, node_of(new_parent), new_name);
    fuse_reply_err(request, problem);
}

static struct handle *new_handle(struct fuse_file_info *info) {
    struct handle *handle = memory_new(sizeof *handle);
    handle->file.real = handle->locked = -1;
    list_append(&server.handles, &handle->link);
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

/* The kernel may drop a node as soon as it has sent the release, so an open one has a reference of its own.
 */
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

/* Saves the reader a request. Nobody has the node open, so none of its pages is locked. */
static bool send_content_ahead(const struct node *node, const struct open_file *file, size_t size) {
    char content[SENT_AHEAD_LIMIT];
    struct fuse_bufvec vector = FUSE_BUFVEC_INIT(size);
    vector.buf[0].mem = content;
    return size <= sizeof content && pread(open_file_descriptor(file), content, size, 0) == (ssize_t)size &&
           fuse_lowlevel_notify_store(server.session, (fuse_ino_t)node, 0, &vector, FUSE_BUF_NO_SPLICE) == 0;
}

/* All who have a node open share its pages in the kernel, so they must have the same file. */
static int open_node(struct node *node, struct fuse_file_info *info, struct open_file *file) {
    struct gate_place place;
    struct stat status;
    bool writes = info->flags & (O_ACCMODE | O_TRUNC);
    if (node->open_count && !writes && node->file.is_readable) {
        info->keep_cache = !node->file.is_shared && !(node->status.st_mode & S_IWUSR); /* as packs are */
        return open_file_share(&node->file, file);
    }
    int problem = nodes_find_place(&server.nodes, node, NULL, &place);
    if (!problem && node->open_count && (gate_status(&place, &status) || !node_holds(node, &status)))
        return ESTALE;
    problem = problem ? problem : gate_open_file(&place, info->flags & ~(O_CREAT | O_EXCL), 0, file);
    problem = problem ? problem : open_file_status(file, &status);
    if (problem)
        return problem;
    if (!looks_the_same(&node->status, &status)) /* the host has replaced it since the look-up */
        fuse_lowlevel_notify_inval_inode(server.session, (fuse_ino_t)node, -1, 0);
    if (node->status.st_size != status.st_size || writes || file->is_shared || node->open_count)
        return 0;
    bool is_cached = place.role == ROLE_OBJECT && node->was_opened;
    info->keep_cache = is_cached || send_content_ahead(node, file, (size_t)status.st_size);
    node->was_opened = true;
    return 0;
}

static void on_open(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info) {
    struct handle *handle = new_handle(info);
    int problem = open_node(node_of(number), info, &handle->file);
    problem = problem ? problem : hold(node_of(number), &handle->file, info);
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
    int problem = find_place(parent, name, &place);
    problem = problem ? problem : gate_open_file(&place, info->flags | O_CREAT, mode, &handle->file);
    problem = problem ? problem : open_file_status(&handle->file, &status);
    problem = problem ? problem : make_entry(parent, &place, name, &status, &entry);
    problem = problem ? problem : hold(node_of(entry.ino), &handle->file, info);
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
        pread(open_file_descriptor(&handle_of(info)->file), buffer_reserve(&data, size), size, offset);
    if (count < 0)
        fuse_reply_err(request, errno);
    else
        fuse_reply_buf(request, data.memory, (size_t)count);
}

static void on_write(fuse_req_t request, fuse_ino_t number, const char *data, size_t size, off_t offset,
                     struct fuse_file_info *info) {
    int problem = open_file_write(&handle_of(info)->file, (struct slice){data, size}, (uint64_t)offset);
    if (problem)
        fuse_reply_err(request, problem);
    else
        fuse_reply_write(request, size);
}

static void on_flush(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info) {
    fuse_reply_err(request, open_file_flush(&handle_of(info)->file));
}

static void on_fsync(fuse_req_t request, fuse_ino_t number, int only_data, struct fuse_file_info *info) {
    fuse_reply_err(request, open_file_sync(&handle_of(info)->file));
}

static void on_release(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info) {
    struct node *node = node_of(number);
    free_handle(handle_of(info));
    if (!--node->open_count)
        open_file_close(&node->file);
    nodes_forget(&server.nodes, node, 1);
    fuse_reply_err(request, 0);
}

/* Descriptors of the content may be shared with other handles, and a lock must not be. A file that the host
 * does not have needs no lock against it. False once it has replied with an error. */
static bool open_to_lock(fuse_req_t request, fuse_ino_t number, struct handle *handle) {
    struct gate_place place;
    if (handle->locked >= 0 || find_place(number, NULL, &place) != 0)
        return true;
    handle->locked = place_open(&place, list_is_linked(&handle->file.writing) ? O_RDWR : O_RDONLY, 0);
    if (handle->locked >= 0 || errno == ENOENT)
        return true;
    fuse_reply_err(request, ENOLCK);
    return false;
}

static void on_getlk(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info,
                     struct flock *range) {
    if (open_to_lock(request, number, handle_of(info)))
        range_lock_test(request, handle_of(info)->locked, range);
}

static void on_setlk(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info, struct flock *range,
                     int waits) {
    if (range->l_type == F_UNLCK || open_to_lock(request, number, handle_of(info)))
        range_lock_set(request, handle_of(info)->locked, range, waits);
}

static void on_flock(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info, int operation) {
    if (open_to_lock(request, number, handle_of(info)))
        range_lock_whole(request, handle_of(info)->locked, operation);
}

static void on_opendir(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info) {
    new_handle(info);
    fuse_reply_open(request, info);
}

static int list_afresh(fuse_ino_t number, struct handle *handle) {
    struct gate_place place;
    arena_free(&handle->arena);
    handle->entries = (entry_vector){0};
    int problem = find_place(number, NULL, &place);
    return problem ? problem : gate_list(&place, &handle->arena, &handle->entries);
}

static void on_readdir(fuse_req_t request, fuse_ino_t number, size_t size, off_t offset,
                       struct fuse_file_info *info) {
    struct handle *handle = handle_of(info);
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
    free_handle(handle_of(info));
    fuse_reply_err(request, 0);
}

static void on_statfs(fuse_req_t request, fuse_ino_t number) {
    struct statvfs status;
    if (fstatvfs(server.nodes.gate->folders.items[0].descriptor, &status) < 0)
        fuse_reply_err(request, errno);
    else
        fuse_reply_statfs(request, &status);
}

/* Git touches a pack whenever it needs an object from it, which must not empty the kernel's cache. */
static void on_init(void *context, struct fuse_conn_info *connection) {
    connection->want &= ~(FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_SPLICE_READ);
}

static const struct fuse_lowlevel_ops operations = {
    .init = on_init,
    .lookup = on_lookup,
    .forget = on_forget,
    .getattr = on_getattr,
    .setattr = on_setattr,
    .readlink = on_readlink,
    .mknod = on_mknod,
    .mkdir = on_mkdir,
    .unlink = on_unlink,
    .rmdir = on_rmdir,
    .symlink = on_symlink,
    .rename = on_rename,
    .link = on_link,
    .open = on_open,
    .read = on_read,
    .write = on_write,
    .flush = on_flush,
    .release = on_release,
    .fsync = on_fsync,
    .opendir = on_opendir,
    .readdir = on_readdir,
    .releasedir = on_releasedir,
    .statfs = on_statfs,
    .create = on_create,
    .getlk = on_getlk,
    .setlk = on_setlk,
    .flock = on_flock,
};

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Git's requests come in runs, and waking up for each takes longer than answering it. */
static bool serve(int device, int sandbox, struct error *error) {
    struct fuse_buf request = {0};
    struct pollfd watched[] = {{device, POLLIN}, {sandbox, POLLIN}};
    int outcome = 0;
    for (int64_t answered = 0; !watched[1].revents;) {
        outcome = fuse_session_receive_buf(server.session, &request);
        if (outcome > 0) {
            fuse_session_process_buf(server.session, &request);
            answered = nanoseconds();
        } else if (outcome != -EAGAIN && outcome != -EINTR) {
            break;
        } else if (nanoseconds() - answered < LINGER_NS) {
            sched_yield();
        } else {
            poll(watched, COUNT_OF(watched), range_locks_retry());
        }
    }
    free(request.mem);
    errno = -outcome;
    return !outcome || watched[1].revents || errno == ECONNABORTED ||
           fail(error, "cannot read from FUSE: %m");
}

bool server_run(struct gate *gate, int device, int sandbox, struct error *error) {
    AUTO_FREE char *mounted = memory_format("/dev/fd/%d", device);
    struct fuse_args arguments = FUSE_ARGS_INIT(1, ((char *[]){"netpolicy", NULL}));
    server.nodes.gate = gate;
    server.session = fuse_session_new(&arguments, &operations, sizeof operations, NULL);
    fuse_opt_free_args(&arguments);
    if (!server.session || fuse_session_mount(server.session, mounted) != 0 ||
        fcntl(device, F_SETFL, O_NONBLOCK) < 0)
        return fail(error, "cannot start FUSE");
    bool has_served = serve(device, sandbox, error);
    fuse_session_destroy(server.session);
    list_each (link, &server.handles)
        free_handle(CONTAINER_OF(link, struct handle, link));
    nodes_free(&server.nodes);
    return has_served;
}
