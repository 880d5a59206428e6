#include "base/file.h"
#include "base/system.h"
#include "proxy/keeper/secrets/backend.h"

bool secret_file_read(const char *path, struct buffer *value, struct error *error) {
    return file_require_regular(path, error) && file_read(path, SECRET_SIZE_LIMIT, value, error);
}

static bool fetch(struct fetch *fetch) {
    return secret_file_read(fetch->secret->file, &fetch->value, &fetch->error);
}

const struct backend file_backend = {fetch, 1 * SECONDS, .is_local = true};
