/* What a preset's file says, for showing to a person. It needs no policy and reads none of the caller's
 * settings. */
#pragma once

#include "conf/presets/presets.h"

struct described_key {
    string_vector variables;  /* the first that is set is used */
    string_vector also_needs; /* variables with the other parts of the credential */
    string_vector also_takes; /* the same, for optional parts */
};

struct described_rule {
    const char *url;       /* may have {each} or {mirror} */
    string_vector methods; /* none means any */
    bool has_key;
    const char *mirror_has; /* the rule is only for a mirror with this in its URL; or NULL */
};

struct preset_description {
    const char *name;
    const char *about;
    VECTOR(struct described_key) keys; /* alternatives, in the order in which they are tried */
    bool is_public;                    /* without a key it still allows reading */
    const char *mirror_tool;           /* the tool whose settings give {mirror}, or NULL */
    string_vector with_image;          /* the presets that it includes for an image */
    string_vector each;                /* the values of {each} */
    string_vector hosts;
    VECTOR(struct described_rule) rules;       /* as they are when nothing narrows the preset */
    VECTOR(struct described_rule) login_rules; /* in their place, if the key is a login */
    VECTOR(struct described_rule) withheld;
    string_vector withheld_fields;
    bool has_aws_limits;     /* the proxy also judges the account and the operation of each request */
    string_vector narrowing; /* examples of the keys that may stand beside `preset`, as YAML */
};

/* The result lives in the arena. */
struct preset_description preset_describe(struct arena *arena, const struct preset_file *file);
