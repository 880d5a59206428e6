#include "netpolicy/rootfs/socket_files.h"

#include "base/control.h"
#include "base/file.h"

bool socket_files_add(struct arena *arena, socket_file_vector *files, const char *name, const char *link,
                      struct error *error) {
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0)
        return fail(error, "cannot make a socket: %m");
    vector_push(arena, files,
                ((struct socket_file){listener, arena_format(arena, SOCKET_FOLDER "/%s", name), link}));
    return true;
}

/* Every user of an image may connect. */
bool socket_file_listen(const struct socket_file *file, struct error *error) {
    struct sockaddr_un address;
    return folder_make(SOCKET_FOLDER, 0755, error) && control_address(file->path, &address, error) &&
           ((bind(file->listener, (struct sockaddr *)&address, sizeof address) == 0 &&
             chmod(file->path, 0666) == 0 && listen(file->listener, SOMAXCONN) == 0) ||
            fail(error, "cannot listen at %s: %m", file->path));
}

void socket_files_close(socket_file_vector *files) {
    vector_each (file, files)
        descriptor_close(&file->listener);
}
