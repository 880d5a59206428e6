/* Whether and where a preset's key is found, for showing to a person. It needs no policy. */
#pragma once

#include "conf/model/source.h"

struct key_origin {
    /* Such as "$OPENAI_API_KEY", "~/.codex/auth.json", "`gh auth token`" or "./.env"; NULL if there is no
     * usable key, or the preset takes none. */
    const char *where;
    const char *problem; /* why a key in a file cannot be used, such as an expired login; or NULL */
    string_vector ways;  /* every way to give one */
};

/* `name` must be a preset's. Of `source`, only `env_files` counts. Without `runs_commands`, a command such
 * as gh is taken to have a key if it is installed, unless a .env file has one too. The result lives in the
 * arena. */
struct key_origin preset_key_origin(struct arena *arena, const struct policy_source *source, const char *name,
                                    bool runs_commands);

/* Whether a dotenv file mentions a variable that some preset takes and that is not set. */
bool presets_could_use(struct slice env_file);
