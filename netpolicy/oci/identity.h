/* Who a container is, from what its engine says and nothing that its image can set. */
#pragma once

#include "netpolicy/network/attachment.h"
#include "netpolicy/oci/call.h"
#include "netpolicy/values/value.h"

struct container_identity {
    const char *sandbox; /* its id for the proxy, which is the same after a restart */
    struct container_names names;
    /* A pod is one sandbox. Its first container only keeps the namespaces, and its members join those. */
    bool is_pods_first;
    const char *joins;         /* for a member: the runtime's id of that first container */
    bool has_forwarder_inside; /* as in struct container_openings */
    string_vector cap_add;     /* the capabilities that the engine was asked to add */
};

bool identity_find(const struct call *call, const struct value *config, struct container_identity *identity,
                   struct error *error);
