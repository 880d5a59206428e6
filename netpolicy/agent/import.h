/* Brings the user's settings, instructions, skills and MCP servers into an agent's home, without credentials.
 */
#pragma once

#include "base/address.h"
#include "netpolicy/agent/definition.h"
#include "netpolicy/agent/home.h"
#include "netpolicy/credentials/credentials.h"

struct import {
    /* The caller sets these. */
    struct arena *arena;
    const struct agent *agent;
    const char *project;
    const char *home_inside;
    const port_vector *host_ports;
    const string_vector *named_presets; /* by flags, each as NAME[:ACCESS] */
    struct notices *notices;
    struct value *policy; /* gets the servers' rules and secrets; NULL on a shared proxy, which takes none */

    string_vector downloads;   /* the presets that the servers' commands need */
    string_vector named_files; /* the user's scripts that the settings run, and that are not copied */
    string_vector copied;      /* the agent's `copy`, with its patterns matched */
    struct credentials credentials;
    struct home home;
    VECTOR(struct moved_path {
        const char *on_host;
        const char *inside;
    })
    moved_paths;
};

#define CREDENTIALS_TAKEN_OUT "the agent's copy has what looked like a credential taken out"

bool import_run(struct import *import, struct error *error);
