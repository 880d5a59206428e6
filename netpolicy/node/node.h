/* A node of a Kubernetes cluster, as the chart's values describe it. All paths are the node's own. */
#pragma once

#include "base/memory.h"

#define NODE_RUNTIME "/runtime" /* in `programs`: the script that containerd takes for runc */

struct node_paths {
    const char *config;   /* containerd's */
    const char *template; /* from which k3s and the like write `config` at each start; or NULL */
    const char *socket;   /* containerd's */
    const char *programs;
    const char *data;
};
