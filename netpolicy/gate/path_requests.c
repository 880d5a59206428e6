#include "netpolicy/gate/path_requests.h"

#include "netpolicy/gate/changes.h"

#include <errno.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

static void reply_entry(fuse_req_t request, int problem, fuse_ino_t parent, const char *name,
                        const struct gate_place *place) {
    struct stat status;
    struct fuse_entry_param entry;
    problem = problem ? problem : gate_status(place, &status);
    problem = problem ? problem : kernel_make_entry(parent, place, name, &status, &entry);
    if (problem)
        fuse_reply_err(request, problem);
    else
        fuse_reply_entry(request, &entry);
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name) {
    struct gate_place place;
    reply_entry(request, kernel_find_place(parent, name, &place), parent, name, &place);
}

static void on_forget(fuse_req_t request, fuse_ino_t number, uint64_t count) {
    nodes_forget(&kernel.nodes, kernel_node(number), count);
    fuse_reply_none(request);
}

/* On ESTALE the kernel looks the path up afresh. */
static void on_getattr(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *info) {
    struct node *node = kernel_node(number);
    struct stat status = {.st_mode = S_IFDIR | 0555, .st_nlink = 2};
    struct gate_place place;
    int problem = 0;
    if (node->open_count)
        problem = open_file_status(&node->file, &status);
    else if (number != FUSE_ROOT_ID &&
             (kernel_find_place(number, NULL, &place) || gate_status(&place, &status) ||
              ((status.st_mode ^ node->status.st_mode) & S_IFMT)))
        problem = ESTALE;
    if (problem) {
        fuse_reply_err(request, problem);
        return;
    }
    node->status = status;
    status = kernel_shown_status(status);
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
    int problem = kernel_find_place(number, NULL, &place);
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
        problem = open_file_resize(&kernel_handle(info)->file, (uint64_t)status->st_size);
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
    int problem = kernel_find_place(number, NULL, &place);
    AUTO_CLOSE int link = problem ? -1 : place_open(&place, O_PATH, 0);
    if (link < 0 || readlinkat(link, "", target, sizeof target - 1) < 0)
        fuse_reply_err(request, problem ? problem : errno);
    else
        fuse_reply_readlink(request, target);
}

static void on_mkdir(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode) {
    struct gate_place place;
    int problem = kernel_find_place(parent, name, &place);
    reply_entry(request, problem ? problem : gate_make_folder(&place, mode), parent, name, &place);
}

static void on_symlink(fuse_req_t request, const char *target, fuse_ino_t parent, const char *name) {
    struct gate_place place;
    int problem = kernel_find_place(parent, name, &place);
    reply_entry(request, problem ? problem : gate_make_link(&place, target), parent, name, &place);
}

/* Hard links are refused, since a second name could be judged by other rules than the first. Git renames a
 * file where it cannot link it. */
static void on_link(fuse_req_t request, fuse_ino_t number, fuse_ino_t parent, const char *name) {
    fuse_reply_err(request, EPERM);
}

static void on_mknod(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode, dev_t device) {
    struct gate_place place;
    int problem = kernel_find_place(parent, name, &place);
    fuse_reply_err(request,
                   problem ? problem : place_refuse(&place, "only files and folders can be made here"));
}

static void remove_with(int (*remove)(const struct gate_place *), fuse_req_t request, fuse_ino_t parent,
                        const char *name) {
    struct gate_place place;
    int problem = kernel_find_place(parent, name, &place);
    if (!problem && !(problem = remove(&place)))
        nodes_note_removal(&kernel.nodes, kernel_node(parent), name);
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
    int problem = flags & ~RENAME_NOREPLACE ? EINVAL : kernel_find_place(parent, name, &from);
    problem = problem ? problem : kernel_find_place(new_parent, new_name, &to);
    if (!problem && !(problem = gate_rename(&from, &to, !flags)))
        nodes_note_rename(&kernel.nodes, kernel_node(parent), name, kernel_node(new_parent), new_name);
    fuse_reply_err(request, problem);
}

static void on_statfs(fuse_req_t request, fuse_ino_t number) {
    struct statvfs status;
    if (fstatvfs(kernel.nodes.gate->folders.items[0].descriptor, &status) < 0)
        fuse_reply_err(request, errno);
    else
        fuse_reply_statfs(request, &status);
}

void path_requests_add(struct fuse_lowlevel_ops *operations) {
    operations->lookup = on_lookup;
    operations->forget = on_forget;
    operations->getattr = on_getattr;
    operations->setattr = on_setattr;
    operations->readlink = on_readlink;
    operations->mknod = on_mknod;
    operations->mkdir = on_mkdir;
    operations->unlink = on_unlink;
    operations->rmdir = on_rmdir;
    operations->symlink = on_symlink;
    operations->rename = on_rename;
    operations->link = on_link;
    operations->statfs = on_statfs;
}
