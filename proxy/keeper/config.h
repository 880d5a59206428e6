/* A policy together with the files that it names. All are read and checked first, so that a reload takes
 * effect either whole or not at all. */
#pragma once

#include "base/buffer.h"
#include "conf/model/policy.h"

struct listener_files {
    struct buffer certificate;
    struct buffer key;
};

struct keeper_config {
    struct policy *policy;
    int source;                       /* a file with the packed policy_source and its findings */
    int extra_roots;                  /* a file with the certificates of upstream.ca */
    struct listener_files *listeners; /* for each of `listen`, unless the proxy is private */
    size_t listener_count;
    struct price_list *prices; /* those that the policy names, or NULL */
    struct table accounts;     /* the cache that identity.c keeps */
    struct arena arena;
};

#define KEEPER_CONFIG_NONE ((struct keeper_config){.source = -1, .extra_roots = -1})

/* Fills in the rest of a config whose `policy` has been loaded from `source`. */
bool keeper_config_complete(struct keeper_config *config, const struct policy_source *source, bool is_private,
                            struct error *error);
void keeper_config_free(struct keeper_config *config); /* but not its policy */
