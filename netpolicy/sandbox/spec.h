/* What a proxy asks of each sandbox that uses it. */
#pragma once

#include "base/control.h"
#include "conf/model/policy.h"
#include "netpolicy/mounts/exposure.h"

struct sandbox_spec {
    struct sandbox_settings settings;
    string_vector placeholders; /* NAME=VALUE */
    string_vector secret_variables;
    guarded_path_vector guarded;
    generated_file_vector files;
    port_vector host_ports;
    string_vector inbound; /* for inbound_parse() */
    policy_note_vector notes;
    bool wants_reach;   /* the caller sets this */
    struct slice reach; /* lines that each start with an `enum reach_kind` */
};

/* Asks the proxy, and reads up to the end of the spec. Its CONTROL_TRUST follows later. */
bool spec_receive(int proxy, const char *profile, const char *network, struct arena *arena,
                  struct sandbox_spec *spec, struct error *error);
/* Returns false if the message is of another kind. */
bool spec_read_guarded_path(struct arena *arena, const struct control_message *spec_item,
                            struct guarded_path *guarded);
/* Joins the spec's settings and the caller's flags in `merged`. On a shared proxy, flags can only make them
 * stricter. */
bool spec_merge_flags(struct arena *arena, const struct sandbox_spec *spec,
                      const struct sandbox_settings *flags, bool is_shared, struct sandbox_settings *merged,
                      struct error *error);
