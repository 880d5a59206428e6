#include "base/system.h"
#include "proxy/keeper/secrets/fetch/value.h"
#include "proxy/keeper/secrets/local/backends.h"

static bool fetch(struct fetch *fetch) {
    return secret_file_read(fetch->secret->file, &fetch->value, &fetch->error);
}

const struct backend file_backend = {.fetch = fetch, .keep_ms = 1 * SECONDS, .is_local = true};
