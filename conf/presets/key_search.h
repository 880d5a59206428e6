/* Private to conf/: looks for a preset's key in its variables, in another tool's file, from its command and
 * in the project's .env files, in that order. */
#pragma once

#include "conf/presets/file.h"

enum key_place {
    KEY_NOWHERE,
    KEY_IN_VARIABLE,
    KEY_IN_TOOLS_FILE,
    KEY_FROM_COMMAND,
    KEY_IN_ENV_FILE,
};

/* It holds no secret. Each text may be NULL. */
struct found_key {
    enum key_place place;
    size_t kind;       /* an index into the preset's keys */
    const char *where; /* for people */
    const char *path;
    const char *field;
    const char *account;
    const char *problem; /* why it cannot be used, or why a place was passed over */
};

/* key_origin.h explains `runs_commands`. */
struct found_key key_search(struct arena *arena, const struct preset *preset,
                            const env_file_vector *env_files, bool runs_commands);
/* Whether the place of a key also has this other part of its credential. */
bool key_has_part(const struct found_key *found, const char *variable);
/* Every way to give the preset a key, as phrases. */
string_vector key_ways(struct arena *arena, const struct preset *preset);
/* The `source` of a secret that a preset's command prints. */
const char *key_command_source(struct arena *arena, const string_vector *command);
