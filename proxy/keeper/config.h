/* A policy with the files that it names, all read and checked: a reload takes the whole of one, or nothing.
 */
#pragma once

#include "base/buffer.h"
#include "conf/model/policy.h"

struct listener_files {
    struct buffer certificate;
    struct buffer key;
};

struct keeper_config {
    struct policy *policy;
    int source;                       /* packed, with the findings */
    int extra_roots;                  /* upstream.ca */
    struct listener_files *listeners; /* for each of `listen`, unless the proxy is private */
    size_t listener_count;
    struct table rates; /* filled as requests need them */
    struct arena arena;
};

#define KEEPER_CONFIG_NONE ((struct keeper_config){.source = -1, .extra_roots = -1})

/* For `config->policy`, which was loaded from the source. */
bool keeper_config_complete(struct keeper_config *config, const struct policy_source *source, bool is_private,
                            struct error *error);
void keeper_config_free(struct keeper_config *config); /* but not its policy */
