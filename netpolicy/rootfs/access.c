#include "netpolicy/rootfs/access.h"

#include "base/file.h"
#include "base/landlock.h"
#include "netpolicy/rootfs/programs.h"
#include "netpolicy/rootfs/search_path.h"

#include <fcntl.h>
#include <unistd.h>

static bool allow_command(const struct root *root, int rules, const char *name, struct error *error) {
    const char *path = program_find(root->arena, name, root->search_path.text);
    struct stat status;
    if (!path || stat(path, &status) < 0)
        return fail(error, "sandbox.commands: there is no %s in the sandbox", name);
    const char *complaint = search_path_complaint(&root->search_path, path);
    if (complaint)
        return fail(error, "sandbox.commands: %s", complaint);
    /* Landlock checks the dynamic loader too when a program starts, so it is allowed with the program. A
     * script's interpreter is not: the user must list it. */
    const char *loader = program_loader(root->arena, path);
    return landlock_allow(rules, path, LANDLOCK_RUN, error) &&
           (!loader || landlock_allow(rules, loader, LANDLOCK_RUN, error));
}

/* Lets the command reopen a stream that is a terminal or a named pipe, as by /dev/stdout. */
static bool allow_streams(int rules, struct error *error) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        AUTO_FREE char *path = memory_format("/proc/self/fd/%d", stream);
        int mode = fcntl(stream, F_GETFL) & O_ACCMODE;
        if (!landlock_allow(rules, path,
                            (mode == O_WRONLY ? 0 : LANDLOCK_READ) | (mode == O_RDONLY ? 0 : LANDLOCK_WRITE),
                            error))
            return false;
    }
    return true;
}

bool access_rules_make(const struct root *root, int *rules, struct error *error) {
    static const char *const writable[] = {"/dev", "/proc", "/tmp", "/run", SANDBOX_HOME, SANDBOX_WORKSPACE};
    const string_vector *commands = &root->settings->lists[SETTING_COMMANDS];
    *rules = -1;
    if (!landlock_abi())
        return !commands->count || fail(error, "sandbox.commands needs Landlock, of Linux 5.19 or later; if "
                                               "the kernel is that new, add landlock to its lsm= option");
    *rules = landlock_new(error);
    bool is_made = *rules >= 0 &&
                   landlock_allow(*rules, "/", LANDLOCK_READ | (commands->count ? 0 : LANDLOCK_RUN), error) &&
                   allow_streams(*rules, error);
    if (root->image) /* its mounts alone say what is writable */
        is_made = is_made && landlock_allow(*rules, "/", LANDLOCK_WRITE, error);
    for (size_t i = 0; i < COUNT_OF(writable) && !root->image; i++)
        is_made = is_made && landlock_allow(*rules, writable[i], LANDLOCK_WRITE, error);
    vector_each (mount, &root->mounts->user)
        is_made = is_made && (mount->kind != MOUNT_WRITABLE ||
                              landlock_allow(*rules, mount->target, LANDLOCK_WRITE, error));
    vector_each (file, &root->sockets)
        is_made = is_made && (landlock_abi() < LANDLOCK_SOCKETS_ABI ||
                              landlock_allow(*rules, file->path, LANDLOCK_CONNECT, error));
    vector_each (name, commands)
        is_made = is_made && allow_command(root, *rules, *name, error);
    return is_made;
}
