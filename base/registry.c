#include "base/registry.h"

#include "base/control.h"
#include "base/file.h"

#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define PREFIX "credproxy/"

static socklen_t make_address(const char *text, struct sockaddr_un *address) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    slice_to_string(slice_of(text), address->sun_path + 1, sizeof address->sun_path - 1);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address->sun_path + 1));
}

int registry_listen(const char *text) {
    struct sockaddr_un address;
    socklen_t length = make_address(text, &address);
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool is_listening = listener >= 0 && bind(listener, (struct sockaddr *)&address, length) == 0 &&
                        listen(listener, SOMAXCONN) == 0;
    return is_listening ? descriptor_take(&listener) : -1;
}

int registry_add(const char *id, const char *name, bool has_proxy, struct error *error) {
    AUTO_FREE char *text =
        memory_format(PREFIX "%u/%s/%s%s", geteuid(), id, name ? name : "", has_proxy ? "/proxy" : "");
    int listener = registry_listen(text);
    if (listener < 0)
        error_set(error, "cannot register the sandbox: %m");
    return listener;
}

registration_vector registry_list(struct arena *arena, const char *wanted) {
    AUTO_BUFFER struct buffer table = {0};
    registration_vector found = {0};
    struct error ignored;
    file_read("/proc/net/unix", SIZE_MAX, &table, &ignored);
    for (struct slice rest = buffer_slice(&table); rest.length;) {
        struct slice line = slice_take_until(&rest, '\n');
        struct slice columns[8];
        for (size_t i = 0; i < COUNT_OF(columns); i++)
            columns[i] = slice_take_word(&line, " ");
        struct slice path = columns[7];
        uint64_t user = 0;
        if (!slice_equals(columns[3], SLICE("00010000")) /* the flags of a listening socket */ ||
            !slice_take_prefix(&path, SLICE("@" PREFIX)) || !slice_is_word(path, "/-_.") ||
            !slice_to_number(slice_take_until(&path, '/'), UINT32_MAX, &user) ||
            (user != geteuid() && geteuid() != 0))
            continue;
        struct slice id = slice_take_until(&path, '/');
        struct slice name = slice_take_until(&path, '/');
        if (!wanted || slice_equals(id, slice_of(wanted)) ||
            (name.length && slice_equals(name, slice_of(wanted))))
            vector_push(arena, &found,
                        ((struct registration){
                            .address = arena_copy(arena, columns[7].data + 1, columns[7].length - 1),
                            .id = arena_copy(arena, id.data, id.length),
                            .name = arena_copy(arena, name.data, name.length),
                            .user = (uid_t)user,
                            .has_proxy = path.length > 0}));
    }
    return found;
}

int registry_connect(const struct registration *entry, pid_t *launcher) {
    struct sockaddr_un address;
    socklen_t length = make_address(entry->address, &address);
    AUTO_CLOSE int connection = control_connect_to(&address, length);
    struct ucred peer = {0};
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0 ||
        peer.uid != entry->user)
        return -1;
    *launcher = peer.pid;
    return descriptor_take(&connection);
}
