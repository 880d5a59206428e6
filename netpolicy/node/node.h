/* A node of a Kubernetes cluster, as the chart's values describe it. All paths are the node's own. */
#pragma once

#include "base/memory.h"

#include <stdint.h>

struct node_paths {
    const char *config;   /* containerd's */
    const char *template; /* from which k3s and the like write `config` at each start; or NULL */
    const char *socket;   /* containerd's */
    const char *programs;
    const char *data;
    uint64_t restart_limit_ms;
};

/* The script that containerd takes for runc. */
static inline const char *node_runtime(struct arena *arena, const struct node_paths *node) {
    return arena_format(arena, "%s/runtime", node->programs);
}
