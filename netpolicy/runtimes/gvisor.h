/* --runtime gvisor. The sandbox is built as ever, and gVisor runs inside it, on its root, with a network
 * stack of its own. A veth pair joins that to a second network namespace, where it is guarded like any guest.
 */
#pragma once

#include "conf/model/policy.h"
#include "netpolicy/host/namespaces.h"
#include "netpolicy/mounts/mount.h"
#include "netpolicy/network/network.h"
#include "netpolicy/runtimes/orders.h"

#define GVISOR_FOLDER "/.gvisor"
#define GVISOR_GATE "gate" /* the interface by which the guest arrives */

enum {
    GVISOR_ID_COUNT = 3,
    GVISOR_OWN_PIDS = 256,
};

static const struct address gvisor_guest_address = ADDRESS_V4(198, 18, 1, 2);
extern const char *const gvisor_command[];

/* What gVisor is to run. */
struct guest {
    struct arena *arena;
    const struct sandbox_settings *settings;
    const mount_vector *mounts; /* the user's */
    const port_vector *host_ports;
    const port_vector *published;
    char **command;
    const string_vector *environment;
    const char *working_directory;
    bool has_terminal;
};

static inline bool gvisor_is_chosen(const struct sandbox_settings *settings) {
    return settings->amounts[AMOUNT_RUNTIME] == RUNTIME_GVISOR;
}

/* In the launcher. Adds gVisor's own two users to the sandbox's, which is the first of `pairs`. */
bool gvisor_check(const struct guest *guest, bool has_own_network, struct error *error);
bool gvisor_add_ids(bool is_started_by_root, struct id_pair pairs[GVISOR_ID_COUNT], struct error *error);
/* In the sandbox's first process, which is left in the guest's network namespace. */
bool gvisor_build_network(int nftables, struct listeners *listeners, struct error *error);
bool gvisor_make_files(struct error *error); /* while the root is writable */
bool gvisor_prepare(const struct guest *guest, struct orders orders, struct error *error);
/* In init. */
void gvisor_send_signal(int number);
