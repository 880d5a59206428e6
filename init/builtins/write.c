/* The input goes to a draft beside the file, which takes the file's place once it is whole. */
#include "base/file.h"
#include "base/system.h"
#include "init/builtins/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    LINK_LIMIT = 40, /* as in the kernel */
};

struct writing {
    const char *path; /* its last part is no link */
    bool has_mode;
    mode_t mode;
    bool has_size;
    uint64_t size;
    int old; /* the file that is there, open for writing; or -1 */
    struct stat old_status;
};

static const char *volatile draft_path;

static void remove_draft(void) {
    if (draft_path)
        unlink(draft_path);
}

static void end_by_signal(int number) {
    remove_draft();
    signal(number, SIG_DFL);
    raise(number);
}

static bool parse(char **arguments, struct writing *writing) {
    const char *mode = arguments[1];
    const char *size = mode ? arguments[2] : NULL;
    writing->has_mode = mode && mode[0];
    writing->has_size = size != NULL;
    if (writing->has_mode) {
        unsigned long bits = strtoul(mode, NULL, 8);
        if (mode[strspn(mode, "01234567")] || bits > ALLPERMS)
            return builtin_fail(EINVAL, "the mode must be octal, such as 644");
        writing->mode = (mode_t)bits;
    }
    return !size || slice_to_number(slice_of(size), INT64_MAX, &writing->size) ||
           builtin_fail(EINVAL, "the size must be a number of bytes");
}

/* Unlike realpath(), this also follows a link to a file that does not exist yet. */
static const char *follow_links(struct arena *arena, const char *path) {
    char target[PATH_MAX];
    for (int count = 0; count <= LINK_LIMIT; count++) {
        ssize_t length = readlink(path, target, sizeof target);
        if (length < 0)
            return path;
        path = path_absolute(arena, path_parent(arena, path), arena_copy(arena, target, (size_t)length));
    }
    errno = ELOOP;
    return NULL;
}

static bool take_input(const struct writing *writing, int file) {
    uint64_t left = writing->has_size ? writing->size + 1 : UINT64_MAX;
    return builtin_copy(STDIN_FILENO, file, &left) &&
           (!writing->has_size || left == 1 || builtin_fail(EIO, "the input does not have the stated size"));
}

/* Some file systems report a failed write only when a descriptor is closed. */
static bool finish(const struct writing *writing, int file) {
    return (!writing->has_mode || fchmod(file, writing->mode) == 0) && close(dup(file)) == 0;
}

/* False if a new file would lose something that the old one has: other names, an access list or its owner. */
static bool imitate_old(const struct writing *writing, int draft) {
    const struct stat *old = &writing->old_status;
    struct stat own;
    return old->st_nlink == 1 && fgetxattr(writing->old, "system.posix_acl_access", NULL, 0) < 0 &&
           fstat(draft, &own) == 0 &&
           ((own.st_uid == old->st_uid && own.st_gid == old->st_gid) ||
            fchown(draft, old->st_uid, old->st_gid) == 0) &&
           fchmod(draft, old->st_mode & ACCESSPERMS) == 0;
}

static bool publish(const struct writing *writing, int draft) {
    if (writing->old < 0)
        return finish(writing, draft) && rename(draft_path, writing->path) == 0;
    if (imitate_old(writing, draft)) {
        if (!finish(writing, draft))
            return false;
        if (rename(draft_path, writing->path) == 0) /* it fails for a file that is mounted by itself */
            return true;
    }
    /* Writing over the old bytes, and not truncating first, would mix two contents if it failed. */
    return lseek(draft, 0, SEEK_SET) == 0 && ftruncate(writing->old, 0) == 0 &&
           builtin_copy(draft, writing->old, &(uint64_t){UINT64_MAX}) && finish(writing, writing->old);
}

static bool write_file(struct arena *arena, const struct writing *writing) {
    static const int ending_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
    char suffix[17];
    random_hex(suffix, sizeof suffix - 1);
    draft_path = arena_format(arena, "%s/.netpolicy-draft-%s", path_parent(arena, writing->path), suffix);
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++)
        signal(ending_signals[i], end_by_signal);
    mode_t mode = writing->old < 0 && !writing->has_mode ? DEFFILEMODE : 0600;
    AUTO_CLOSE int draft = open(draft_path, O_RDWR | O_CREAT | O_EXCL, mode);
    if (draft >= 0)
        return take_input(writing, draft) && publish(writing, draft);
    bool is_folder_closed = errno == EACCES || errno == EPERM || errno == EROFS;
    return is_folder_closed && writing->old >= 0 && ftruncate(writing->old, 0) == 0 &&
           take_input(writing, writing->old) && finish(writing, writing->old);
}

bool builtin_write(char **arguments) {
    AUTO_ARENA struct arena arena = {0};
    struct writing writing = {0};
    struct error ignored;
    if (!parse(arguments, &writing))
        return false;
    /* Opening it proves the right to write to it, which a rename would not ask for. */
    AUTO_CLOSE int old = builtin_open_regular(arguments[0], O_WRONLY, &writing.old_status);
    writing.old = old;
    if ((old < 0 && (errno != ENOENT || !arguments[0][0])) ||
        !(writing.path = follow_links(&arena, arguments[0])))
        return false;
    if (slice_ends_with(slice_of(writing.path), SLICE("/")))
        return builtin_fail(EISDIR, NULL);
    bool is_written = folder_make_parent(writing.path, ACCESSPERMS, &ignored) && write_file(&arena, &writing);
    int cause = errno;
    remove_draft();
    draft_path = NULL;
    errno = cause;
    return is_written;
}
