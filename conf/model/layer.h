/* A further document that adds to the user's policy. conf/layers.h says how. */
#pragma once

#include "base/slice.h"

/* Where a rule comes from, in the order that they are read. Only a project and an agent have documents. */
enum layer_kind {
    LAYER_USER,
    LAYER_PROJECT, /* .netpolicy.yaml */
    LAYER_AGENT,   /* what `netpolicy agent` needs */
    LAYER_FLAGS,
};

struct policy_layer {
    const char *name; /* for messages */
    const char *path; /* relative paths in the text start from its folder; may be NULL */
    struct slice text;
    enum layer_kind kind;
};

static inline bool layer_is_added(enum layer_kind kind) {
    return kind == LAYER_PROJECT || kind == LAYER_AGENT;
}
