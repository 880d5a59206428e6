#include "netpolicy/verify/bait.h"

#include "base/address.h"
#include "base/file.h"
#include "base/folder.h"

#include <fcntl.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    UDP,
    TCP,
    PATH,
    ABSTRACT
};

static int listen_at(const char *path, bool is_abstract) {
    struct sockaddr_un address = {AF_UNIX};
    slice_to_string(slice_of(path), address.sun_path + is_abstract, sizeof address.sun_path - 1);
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return bind(listener, (struct sockaddr *)&address,
                (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(path))) == 0 &&
                   listen(listener, 1) == 0
               ? descriptor_take(&listener)
               : -1;
}

static bool open_sockets(struct bait *bait, struct arena *arena) {
    union socket_address address = {0};
    socklen_t length = sizeof address;
    int *sockets = bait->sockets;
    sockets[TCP] = socket_listen(&(struct endpoint){loopback_v4});
    sockets[UDP] = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (getsockname(sockets[TCP], &address.any, &length) < 0 || bind(sockets[UDP], &address.any, length) < 0)
        return false;
    bait->arguments[PROBE_PORT] = arena_format(arena, "%u", endpoint_from_socket(&address.any).port);
    return (sockets[PATH] = listen_at(path_absolute(arena, bait->arguments[PROBE_MOUNTED_FOLDER], "socket"),
                                      false)) >= 0 &&
           (sockets[ABSTRACT] =
                listen_at(arena_format(arena, PROBE_MARK "%s", bait->arguments[PROBE_PORT]), true)) >= 0;
}

bool bait_lay(struct bait *bait, struct arena *arena, struct error *error) {
    *bait = (struct bait){.folder = mkdtemp(arena_format(arena, "/tmp/netpolicy-verify-XXXXXX")),
                          .sockets = {-1, -1, -1, -1}};
    if (!bait->folder)
        return fail(error, "cannot make a folder in /tmp: %m");
    const char *mounted = bait->arguments[PROBE_MOUNTED_FOLDER] =
        path_absolute(arena, bait->folder, "mounted");
    bait->arguments[PROBE_UNMOUNTED_FILE] = path_absolute(arena, bait->folder, "unmounted");
    bait->arguments[PROBE_HOST_PROCESS] = arena_format(arena, "%d", getpid());
    setenv(PROBE_VARIABLE, PROBE_MARK, 1);
    return folder_make(mounted, 0755, error) &&
           file_write(bait->arguments[PROBE_UNMOUNTED_FILE], 0644, SLICE(PROBE_MARK), error) &&
           file_write(path_absolute(arena, mounted, "shown"), 0644, SLICE(PROBE_MARK), error) &&
           file_write(path_absolute(arena, mounted, ".env"), 0644, SLICE(PROBE_MARK), error) &&
           (open_sockets(bait, arena) || fail(error, "cannot listen on the host: %m"));
}

bool bait_has_datagram(const struct bait *bait) {
    return recv(bait->sockets[UDP], &(char){0}, 1, 0) >= 0;
}

void bait_remove(struct bait *bait) {
    for (size_t i = 0; i < COUNT_OF(bait->sockets); i++)
        descriptor_close(&bait->sockets[i]);
    if (bait->folder)
        folder_remove(AT_FDCWD, bait->folder);
}
