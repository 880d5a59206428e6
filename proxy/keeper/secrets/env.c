#include "base/system.h"
#include "proxy/keeper/secrets/backend.h"

#include <stdlib.h>

const char *secret_from_environment(const struct secret *secret, struct error *error) {
    AUTO_BUFFER struct buffer names = {0};
    vector_each (name, &secret->variables) {
        const char *value = getenv(*name);
        if (value && *value)
            return value;
        buffer_append_format(&names, "%s%s", buffer_length(&names) ? " or " : "", *name);
    }
    error_set(error, "the variable %s is empty or not set", buffer_string(&names));
    return NULL;
}

static bool fetch(struct fetch *fetch) {
    const char *found = secret_from_environment(fetch->secret, &fetch->error);
    buffer_append(&fetch->value, slice_of(found));
    return found != NULL;
}

const struct backend env_backend = {fetch, 60 * MINUTES, .is_local = true};
