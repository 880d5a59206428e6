#include "netpolicy/engines/file_change.h"

#include "base/file.h"
#include "netpolicy/copy/escape.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    SIZE_LIMIT = 1024 * 1024
};

static bool texts_equal(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool file_change_begin(struct arena *arena, const char *path, mode_t mode, struct file_change *change,
                       struct error *error) {
    *change = (struct file_change){.path = path, .mode = mode};
    struct stat status;
    if (lstat(path, &status) < 0)
        return errno == ENOENT || fail(error, "cannot read %s: %m", path);
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real)
        return fail(error, "cannot follow the link %s: %m", path);
    change->path = S_ISLNK(status.st_mode) ? arena_format(arena, "%s", real) : path;
    AUTO_BUFFER struct buffer content = {0};
    if (!file_require_regular(path, error) || !file_read(path, SIZE_LIMIT, &content, error))
        return false;
    if (slice_has(buffer_slice(&content), 0))
        return fail(error, "%s has NUL bytes, as UTF-16 does; save it as UTF-8", path);
    change->before = change->after = arena_format(arena, "%s", buffer_string(&content));
    return true;
}

bool file_change_is_empty(const struct file_change *change) {
    return texts_equal(change->before, change->after);
}

static void show_lines(char mark, struct slice lines) {
    while (lines.length) {
        struct slice line = slice_take_until(&lines, '\n');
        line.length -= slice_ends_with(line, SLICE("\r"));
        AUTO_BUFFER struct buffer shown = {0};
        escape_append(&shown, line, true);
        printf("%c %s\n", mark, buffer_string(&shown));
    }
}

static struct slice first_line(struct slice text) {
    const char *end = memchr(text.data, '\n', text.length);
    return slice_first(text, end ? (size_t)(end + 1 - text.data) : text.length);
}

static struct slice last_line(struct slice text) {
    const char *end = text.length ? memrchr(text.data, '\n', text.length - 1) : NULL;
    return slice_skip(text, end ? (size_t)(end + 1 - text.data) : 0);
}

void file_change_show(const struct file_change *change) {
    struct slice old = slice_of(change->before ? change->before : "");
    struct slice new = slice_of(change->after ? change->after : "");
    for (struct slice line; (line = first_line(old)).length && slice_equals(line, first_line(new));) {
        old = slice_skip(old, line.length);
        new = slice_skip(new, line.length);
    }
    for (struct slice line; (line = last_line(old)).length && slice_equals(line, last_line(new));) {
        old.length -= line.length;
        new.length -= line.length;
    }
    escape_print_line(stdout, "%s %s:",
                      !change->before  ? "To create"
                      : !change->after ? "To delete"
                                       : "To change",
                      change->path);
    show_lines('-', old);
    show_lines('+', new);
}

/* Every user's Podman reads root's settings, so these must not follow a strict umask. */
static bool make_folder(const char *path, struct error *error) {
    mode_t mask = umask(022);
    bool is_made = folder_make(path, 0755, error);
    umask(mask);
    return is_made;
}

bool file_change_make(const struct file_change *change, struct error *error) {
    if (file_change_is_empty(change))
        return true;
    AUTO_ARENA struct arena arena = {0};
    const char *folder = path_parent(&arena, change->path);
    if (!make_folder(folder, error))
        return false;
    AUTO_CLOSE int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) < 0)
        return fail(error, "cannot lock %s, where another command may be at work: %m", folder);
    struct file_change now;
    if (!file_change_begin(&arena, change->path, 0, &now, error))
        return false;
    if (!texts_equal(now.before, change->before))
        return fail(error, "%s has changed meanwhile, and is left as it is; try again", change->path);
    if (!change->after)
        return unlink(change->path) == 0 || fail(error, "cannot delete %s: %m", change->path);
    return file_replace_alike(change->path, slice_of(change->after), error) &&
           (change->before || chmod(change->path, change->mode) == 0 ||
            fail(error, "cannot set the mode of %s: %m", change->path));
}
