/* Everything that a sandbox is built from. Only this folder sees all of it; each lower folder is given its
 * own part. */
#pragma once

#include "netpolicy/images/store.h"
#include "netpolicy/limits/cgroup.h"
#include "netpolicy/rootfs/layers.h"
#include "netpolicy/rootfs/root.h"
#include "netpolicy/runtimes/gvisor.h"
#include "netpolicy/sandbox/streams.h"
#include "netpolicy/ssh/plan.h"
#include "netpolicy/tools/tools.h"

#define SSH_AGENT_NAME "ssh-agent" /* in SOCKET_FOLDER */

struct plan {
    struct arena *arena;
    bool is_started_by_root;
    bool has_own_network;
    struct sandbox_settings settings; /* the spec and the flags together */
    struct mounts mounts;
    struct tools tools;
    struct root root;
    struct image_ids image_ids; /* if the root has an image */
    const char *authority; /* the proxy's CA as PEM, which a snapshot leaves out; only the launcher has it */
    struct work layer_on_disk; /* zeroed unless an image's writable layer has no limit */
    struct cgroup cgroup;
    const char *cached_init;   /* the path of the file that sandboxes share; NULL if this one cannot use it */
    const char *shared_bundle; /* the same for the trust bundle */
    const char *shared_java_store;
    port_vector host_ports;
    port_vector published; /* the published ports, by their numbers inside */
    int watcher;           /* a socket to the watcher of the covers; 0 if there is none */
    bool has_removable_covers;
    struct ssh_plan ssh;

    char **command;
    string_vector environment; /* PATH is added once the root is built */
    const char *working_directory;
    struct streams streams;
    mode_t umask; /* the caller's */
};

static inline bool plan_uses_gvisor(const struct plan *plan) {
    return gvisor_is_chosen(&plan->settings);
}

/* The command's user and group. */
static inline uid_t plan_inside_id(const struct plan *plan) {
    return plan->root.image ? 0 : INSIDE_ID;
}

/* On an image with a writable mount, any other user's files would land on the host, where the caller could
 * not delete them and the sweeper could not judge them. So there, as without subordinate ids, root is the
 * only user, and calls that would change an owner or a user succeed without doing so. */
static inline bool plan_has_one_user(const struct plan *plan) {
    return plan->root.image && (!plan->image_ids.count || mounts_have_writable(&plan->mounts));
}

/* Whether the watcher takes the setuid and setgid bits out of each chmod(). */
static inline bool plan_drops_setuid_bits(const struct plan *plan) {
    return plan->root.image && mounts_have_writable(&plan->mounts);
}

static inline struct guest plan_guest(const struct plan *plan) {
    return (struct guest){
        .arena = plan->arena,
        .settings = &plan->settings,
        .mounts = &plan->mounts.user,
        .host_ports = &plan->host_ports,
        .published = &plan->published,
        .command = plan->command,
        .environment = &plan->environment,
        .working_directory = plan->working_directory,
        .has_terminal = plan->streams.has_terminal,
        .has_image = plan->root.image != NULL,
        .has_one_user = plan_has_one_user(plan),
        .has_writable_root = plan->root.image && !layers_are_locked(&plan->settings),
    };
}
