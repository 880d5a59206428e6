#include "netpolicy/host/owner.h"

#include <sys/fsuid.h>
#include <unistd.h>

void owner_act_as(struct identity owner) {
    setfsgid(owner.group);
    setfsuid(owner.user);
}

void owner_act_as_root(void) {
    owner_act_as((struct identity){.user = 0, .group = getegid()});
}
