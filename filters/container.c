/* What a container may not ask of the kernel, whatever its engine allows. */
#include "filters/filters.h"

#include <errno.h>

/* `count` is a power of two, and `first` a multiple of it. */
#define REFUSE_FAMILIES(first, count)              \
    {                                              \
        "socket", EAFNOSUPPORT, {                  \
            { 0, INT_BITS & ~((count)-1U), first } \
        }                                          \
    }

/* Only AF_UNIX (1), AF_INET (2), AF_INET6 (10) and AF_NETLINK (16) are left. Others send where the firewall
 * does not look: vsock to the hypervisor, and PPPoE to any neighbour. io_uring could make them too. */
const struct filter_table container_filter = {0, (const struct call_rule[]){
                                                     REFUSE_FAMILIES(3, 1),
                                                     REFUSE_FAMILIES(4, 4),
                                                     REFUSE_FAMILIES(8, 2),
                                                     REFUSE_FAMILIES(11, 1),
                                                     REFUSE_FAMILIES(12, 4),
                                                     REFUSE_FAMILIES(17, 1),
                                                     REFUSE_FAMILIES(18, 2),
                                                     REFUSE_FAMILIES(20, 4),
                                                     REFUSE_FAMILIES(24, 8),
                                                     REFUSE_FAMILIES(32, 32),
                                                     REFUSE_FAMILIES(64, 64),
                                                     REFUSE_FAMILIES(128, 128),
                                                     {"io_uring_setup", ENOSYS},
                                                     {0},
                                                 }};
