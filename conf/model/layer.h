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

enum layer_use {
    USE_ALL,
    USE_RESTRICTIONS, /* it has changed since it was trusted, and this is the text that was */
    USE_IF_ABLE,      /* nobody asked for it, so it must neither stop a launch nor slow it */
    USE_REVIEW,       /* it is loaded alone, to show the most that it can grant */
};

struct policy_layer {
    const char *name; /* for messages */
    const char *path; /* relative paths in the text start from its folder; may be NULL */
    struct slice text;
    enum layer_kind kind;
    enum layer_use use;
};

static inline bool layer_is_added(enum layer_kind kind) {
    return kind == LAYER_PROJECT || kind == LAYER_AGENT;
}
