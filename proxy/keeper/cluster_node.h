/* What a proxy does differently on a node of a Kubernetes cluster.
 *
 * The cluster offers it a policy in a file that may change, or be wrong. The last good one is kept in a
 * folder of the node, which outlasts the pod. Pods of two generations share that folder during an upgrade,
 * and locks on it say whose turn it is, so that an old pod never takes the sandboxes back. */
#pragma once

#include "base/address.h"
#include "proxy/keeper/config.h"

struct cluster_node {
    const char *offered;
    const char *kept;
    struct endpoint metrics;
    uint64_t generation; /* a later pod has a greater one */

    int stop_signal; /* readable for good from the first SIGTERM, which therefore cuts no work short */
    int folder;
    struct buffer last_offer;
    uint64_t last_offer_time;
};

/* From this until cluster_node_close(), the node's uninstaller waits. Call it before any thread starts. */
bool cluster_node_open(struct cluster_node *node, struct error *error);
void cluster_node_close(struct cluster_node *node);

/* Returns true once no proxy of a later generation wants to serve, and false if this one is to stop. */
bool cluster_node_await_turn(const struct cluster_node *node);
void cluster_node_give_up_turn(const struct cluster_node *node);

/* Whether the offer has changed since it was read. One that was refused is due again after a while, since it
 * may only have lacked a file. */
bool cluster_node_has_offer(const struct cluster_node *node, bool was_refused);
bool cluster_node_read_offer(struct cluster_node *node, struct arena *arena, struct policy_source *source,
                             struct error *error);
/* Runs the policy's tests, checks its new files, and gives it the node's settings. `current` is NULL at the
 * start. */
bool cluster_node_adopt_policy(const struct cluster_node *node, const struct policy *current,
                               struct policy *policy, struct error *error);

/* Does nothing if `node` is NULL. */
void cluster_node_keep_policy(const struct cluster_node *node, const struct keeper_config *config);
