/* The hook that the runtime calls when a container has its namespaces and mounts, and none of its own
 * processes runs yet. It gives the network its rules and its holder. If it fails, the runtime starts nothing.
 */
#pragma once

#include "base/command.h"
#include "netpolicy/oci/identity.h"
#include "netpolicy/oci/links_inside.h"

/* What `create` tells the hook, as its arguments. Texts may be NULL. */
struct hook_plan {
    const char *record;
    const char *joins; /* the record of the pod's first container, whose network this one shares */
    const char *proxy;
    const char *profile;
    const char *sandbox;
    struct container_names names;
    const char *command;
    string_vector host_ports;
    const char *inbound;
    const char *forwarder;   /* set if one is inside */
    const char *resolv_conf; /* the engine's, unless this is a pod */
    struct links_inside links;
};

extern const struct command guard_hook;
extern const struct command forget_hook; /* removes the record, when the runtime deletes the container */

/* Adds both, in place of those from an earlier `create`. */
bool hooks_add(struct arena *arena, struct value *config, const struct hook_plan *plan, struct error *error);
