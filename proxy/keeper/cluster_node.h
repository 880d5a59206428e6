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

    bool is_leaving; /* it has been told to stop */
    int folder;
    struct buffer last_offer;
    uint64_t last_offer_time;
};

/* Returns once no proxy of a later generation wants to serve. From then until this process ends, the node's
 * uninstaller waits. */
bool cluster_node_await_turn(struct cluster_node *node, struct error *error);
void cluster_node_free(struct cluster_node *node);

/* Whether the offer has changed since it was read. One that was refused is due again after a while, since it
 * may only have lacked a file. */
bool cluster_node_has_offer(const struct cluster_node *node, bool was_refused);
bool cluster_node_read_offer(struct cluster_node *node, struct arena *arena, struct policy_source *source,
                             struct error *error);
/* Runs the policy's tests, and gives it the node's settings. */
bool cluster_node_adopt_policy(const struct cluster_node *node, struct policy *policy, struct error *error);

/* These two do nothing if `node` is NULL. */
void cluster_node_keep_policy(const struct cluster_node *node, const struct keeper_config *config);
void cluster_node_leave(struct cluster_node *node); /* lets an earlier generation have its turn again */
