#include "proxy/keeper/caller.h"

#include <grp.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    GROUP_ENTRY_LIMIT = 1024 * 1024
};

struct caller caller_of(int socket) {
    struct ucred peer = {.uid = (uid_t)-1, .gid = (gid_t)-1};
    socklen_t size = 0;
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size); /* fails, and gives the size */
    struct caller caller = {
        .user = peer.uid, .process = peer.pid, .groups = memory_new(size + sizeof(gid_t)), .group_count = 1};
    caller.groups[0] = peer.gid;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, caller.groups + 1, &size) == 0)
        caller.group_count += size / sizeof(gid_t);
    return caller;
}

bool caller_administers(const struct caller *caller) {
    return caller->user == 0 || caller->user == geteuid();
}

static bool is_member(const struct caller *caller, const char *name) {
    uint64_t id = 0;
    if (!slice_to_number(slice_of(name), UINT32_MAX - 1, &id)) {
        AUTO_FREE char *storage = memory_resize(NULL, GROUP_ENTRY_LIMIT);
        struct group entry;
        struct group *found = NULL;
        if (getgrnam_r(name, &entry, storage, GROUP_ENTRY_LIMIT, &found) != 0 || !found)
            return false;
        id = found->gr_gid;
    }
    for (size_t i = 0; i < caller->group_count; i++)
        if (caller->groups[i] == id)
            return true;
    return false;
}

bool caller_may_launch(const struct caller *caller, const struct profile *profile) {
    bool may = caller_administers(caller);
    vector_each (group, &profile->groups)
        may = may || is_member(caller, *group);
    return may;
}
