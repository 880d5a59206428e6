#include "base/system.h"
#include "proxy/keeper/secrets/fetch/value.h"
#include "proxy/keeper/secrets/local/backends.h"

static bool fetch(struct fetch *fetch) {
    const char *found = secret_from_environment(fetch->secret, &fetch->error);
    buffer_append(&fetch->value, slice_of(found));
    return found != NULL;
}

const struct backend env_backend = {.fetch = fetch, .keep_ms = 60 * MINUTES, .is_local = true};
