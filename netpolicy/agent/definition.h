/* An agent's data file: built in, or the user's own. docs/reference/agents.md describes its keys. */
#pragma once

#include "conf/model/policy.h"
#include "conf/presets/built_in.h"
#include "netpolicy/values/value.h"

/* The build makes these from the files in built_in/. */
extern const struct preset_file agent_files[];
extern const size_t agent_file_count;

/* A file of settings, and what is changed in its copy. A selector is a path of keys with dots between. */
struct settings_rule {
    const char *file;      /* below the home folder */
    string_vector kept;    /* selectors; none means all */
    string_vector dropped; /* selectors */
    string_vector servers; /* selectors of maps of MCP servers */
    /* Each may be NULL. */
    const struct node *defaults;
    const struct node *forced;
    const struct node *for_local_servers;
};

struct agent {
    const char *name;
    const char *source; /* the user's file, or NULL if it is built in */
    struct slice text;
    const char *about;
    string_vector command;
    const char *installed_at; /* below the home folder, for a program that is not on PATH; or NULL */
    const char *resume;       /* the arguments that take up the last conversation, or NULL */
    string_vector presets;
    string_vector providers; /* presets, of which it gets those whose key is found */
    string_vector downloads; /* presets that it can start without */
    string_vector variables; /* NAME[=VALUE] */
    string_vector quiet;
    const struct node *allow; /* or NULL */
    const struct node *moved; /* or NULL */
    string_vector copied;
    generated_file_vector written; /* with paths below the home folder */
    VECTOR(struct settings_rule) settings;
};

/* Sorted, with a NULL after the last. */
string_vector agent_names(struct arena *arena);
bool agent_load(struct arena *arena, const char *name, struct agent *agent, struct error *error);

/* Where the user keeps what the agent's home has at `path`. */
const char *agent_host_path(struct arena *arena, const struct agent *agent, const char *path);
