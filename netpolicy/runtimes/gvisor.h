/* --runtime gvisor. The sandbox is built as usual, and gVisor runs inside it, on its root, with a network
 * stack of its own. A veth pair joins that stack to a second network namespace, which has the same rules as a
 * virtual machine's interface gets. */
#pragma once

#include "conf/model/policy.h"
#include "init/protocol.h"
#include "netpolicy/host/namespaces.h"
#include "netpolicy/mounts/mount.h"
#include "netpolicy/network/network.h"

#define GVISOR_GATE "gate" /* the interface on which the guest's packets arrive */

enum {
    GVISOR_ID_COUNT = 3,
    GVISOR_OWN_PIDS = 256,
};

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
    bool has_image; /* its root is then IMAGE_ROOT, and its user is root */
    bool has_writable_root;
    bool has_one_user;
};

static inline bool gvisor_is_chosen(const struct sandbox_settings *settings) {
    return settings->amounts[AMOUNT_RUNTIME] == RUNTIME_GVISOR;
}

/* The launcher calls these two. */
bool gvisor_check(const struct guest *guest, bool has_own_network, struct error *error);
/* Adds gVisor's own two users behind the sandbox's user, which is the first of `pairs`. */
bool gvisor_add_ids(bool is_started_by_root, struct id_pair pairs[GVISOR_ID_COUNT], struct error *error);
/* The sandbox's first process calls the rest. This one leaves it in the guest's network namespace. */
bool gvisor_build_network(int nftables, struct listeners *listeners, struct error *error);
typedef bool guest_file_writer(const char *path, mode_t mode, struct slice content, struct error *error);
bool gvisor_make_files(guest_file_writer *write_file, struct error *error); /* while the root is writable */
/* Writes the configuration for runsc and the orders for the guest's init, and becomes root of the user
 * namespace. */
bool gvisor_prepare(const struct guest *guest, struct job_orders job, struct error *error);
