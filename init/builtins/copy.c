/* The sandbox's end of `netpolicy cp`. */
#include "init/archive/pack.h"
#include "init/archive/unpack.h"
#include "init/builtins/files.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static struct error error;

bool builtin_pack(char **arguments) {
    struct packing packing = {.output = STDOUT_FILENO, .error = &error};
    AUTO_FREE char *resolved =
        realpath(arguments[0], NULL); /* a link would mean something else on the host */
    if (!resolved)
        error_set(&error, "cannot read %s: %m", arguments[0]);
    return (resolved && archive_pack(&packing, AT_FDCWD, resolved, arguments[0])) ||
           builtin_fail(EIO, error.text);
}

/* The second argument is the source's name, and is empty for bytes that have none. */
bool builtin_unpack(char **arguments) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_FREE char *resolved = realpath(arguments[0], NULL);
    const char *path = resolved ? resolved : arguments[0];
    bool is_nameless = !arguments[1][0];
    struct destination destination;
    struct stat status;
    bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    AUTO_CLOSE int folder =
        open(destination_choose(&arena, path, is_folder, is_nameless ? "." : arguments[1], &destination),
             O_PATH | O_DIRECTORY);
    if ((destination.folder = folder) < 0) {
        error_set(&error, "cannot write %s: %m", arguments[0]);
        return builtin_fail(EIO, error.text);
    }
    signal(SIGTERM, SIG_IGN); /* when its caller has gone, the end of the input makes it remove the draft */
    struct unpacking unpacking = {.input = STDIN_FILENO,
                                  .allowed_modes = ACCESSPERMS,
                                  .keeps_mode = is_nameless,
                                  .overwrites_mounts = true,
                                  .room = UINT64_MAX,
                                  .most_items = UINT64_MAX,
                                  .error = &error};
    return archive_unpack(&unpacking, &destination) || builtin_fail(EIO, error.text);
}
