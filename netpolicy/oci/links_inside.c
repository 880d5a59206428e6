#include "netpolicy/oci/links_inside.h"

#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/mounts/layout.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#define GIT_INCLUSION "\n[include]\n\tpath = " IMAGE_OWN_FILES SANDBOX_GIT_SETTINGS "\n"

enum {
    FILE_SIZE_LIMIT = 1024 * 1024,
    FIELDS_BETWEEN_ID_AND_HOME = 2,
};

const char *links_inside_place(struct arena *arena, const char *path) {
    return path[0] == '~' ? arena_format(arena, "/home%s", path + 1) : path;
}

static const char *target_of(struct arena *arena, const char *path) {
    return arena_format(arena, IMAGE_OWN_FILES "%s", links_inside_place(arena, path));
}

static int open_folder(int root, const char *path) {
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    return (int)syscall(SYS_openat2, root, path, &how, sizeof how);
}

/* What we make in a folder belongs to its owner, whom the container's user namespace knows. */
static bool act_as_owner(int folder) {
    struct stat status;
    if (fstat(folder, &status) < 0)
        return false;
    setfsgid(status.st_gid);
    setfsuid(status.st_uid);
    return true;
}

static void act_as_ourselves(void) {
    setfsuid(geteuid());
    setfsgid(getegid());
}

static const char *find_home(struct arena *arena, int root, const char *user) {
    AUTO_CLOSE int etc = open_folder(root, "/etc");
    AUTO_BUFFER struct buffer users = {0};
    if (!folder_read_file(etc, "passwd", FILE_SIZE_LIMIT, &users))
        return NULL;
    for (struct slice rest = buffer_slice(&users); rest.length;) {
        struct slice line = slice_take_until(&rest, '\n');
        slice_take_until(&line, ':');
        slice_take_until(&line, ':');
        if (!slice_equals(slice_take_until(&line, ':'), slice_of(user)))
            continue;
        for (int i = 0; i < FIELDS_BETWEEN_ID_AND_HOME; i++)
            slice_take_until(&line, ':');
        struct slice home = slice_take_until(&line, ':');
        return arena_copy(arena, home.data, home.length);
    }
    return NULL;
}

static bool link_in_home(struct arena *arena, int root, const struct links_inside *links, const char *path) {
    const char *home = links->home ? links->home : find_home(arena, root, links->user);
    AUTO_CLOSE int top = home ? open_folder(root, home) : -1;
    AUTO_CLOSE int folder = act_as_owner(top) ? folder_open_parent(top, path + strlen("~/"), 0700) : -1;
    return folder >= 0 && symlinkat(target_of(arena, path), folder, basename(path)) == 0;
}

static bool link_certificate(struct arena *arena, int root, const char *path, struct error *error) {
    AUTO_CLOSE int folder = open_folder(root, CERTIFICATE_FOLDER);
    if (act_as_owner(folder))
        unlinkat(folder, basename(path), 0);
    return (folder >= 0 && symlinkat(target_of(arena, path), folder, basename(path)) == 0) ||
           fail(error, "cannot give the container the proxy's CA in %s: %m; is something mounted there?",
                path);
}

/* The image's settings stay, such as those of git-lfs, and can still be changed. Git passes over an inclusion
 * that is missing, as in an image made from this container. A file that the user has mounted is left alone.
 */
static void include_git_settings(int root) {
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_XDEV};
    AUTO_CLOSE int etc = (int)syscall(SYS_openat2, root, "/etc", &how, sizeof how);
    const char *name = basename(SANDBOX_GIT_SETTINGS);
    AUTO_BUFFER struct buffer text = {0};
    bool is_read = act_as_owner(etc) && folder_read_file(etc, name, FILE_SIZE_LIMIT, &text);
    if (is_read && strstr(buffer_string(&text), GIT_INCLUSION))
        return;
    how = (struct open_how){O_WRONLY | O_CLOEXEC | (is_read ? O_APPEND : O_CREAT | O_EXCL),
                            is_read ? 0 : 0644, RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV};
    AUTO_CLOSE int file = (int)syscall(SYS_openat2, etc, name, &how, sizeof how);
    if (file >= 0 && (is_read || fchmod(file, 0644) == 0))
        descriptor_write(file, SLICE(GIT_INCLUSION));
}

bool links_inside_make(const struct links_inside *links, pid_t container, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int view = open(arena_format(&arena, "/proc/%d/root", container), O_PATH | O_CLOEXEC);
    AUTO_CLOSE int root = open_folder(view, links->root);
    bool is_made = root >= 0 || fail(error, "cannot open the container's root, %s: %m", links->root);
    vector_each (path, &links->paths) {
        if (is_made && **path == '~')
            link_in_home(&arena, root, links, *path);
        else if (is_made && strcmp(*path, SANDBOX_GIT_SETTINGS) == 0)
            include_git_settings(root);
        else if (is_made)
            is_made = link_certificate(&arena, root, *path, error);
        act_as_ourselves();
    }
    return is_made;
}
