/* --runtime gvisor. The sandbox is built as ever, and gVisor runs inside it, on its root, with a network
 * stack of its own. A veth pair joins that to a second network namespace, where it is guarded like any guest.
 */
#pragma once

#include "netpolicy/network/network.h"
#include "netpolicy/sandbox/init.h"
#include "netpolicy/sandbox/namespaces.h"
#include "netpolicy/sandbox/plan.h"

#define GVISOR_FOLDER "/.gvisor"
#define GVISOR_GATE "gate" /* the interface by which the guest arrives */

enum {
    GVISOR_ID_COUNT = 3,
    GVISOR_OWN_PIDS = 256,
};

static const struct address gvisor_guest_address = ADDRESS_V4(198, 18, 1, 2);
extern const char *const gvisor_command[];

/* In the launcher. Adds gVisor's own two users to the sandbox's, which is the first of `pairs`. */
bool gvisor_check(const struct plan *plan, struct error *error);
bool gvisor_add_ids(const struct plan *plan, struct id_pair pairs[GVISOR_ID_COUNT], struct error *error);
/* In the sandbox's first process, which is left in the guest's network namespace. */
bool gvisor_build_network(int nftables, struct listeners *listeners, struct error *error);
bool gvisor_make_files(struct error *error); /* while the root is writable */
bool gvisor_prepare(const struct plan *plan, struct orders orders, struct error *error);
/* In init. */
void gvisor_send_signal(int number);
