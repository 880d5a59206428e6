#include "base/file.h"
#include "base/system.h"
#include "conf/model/field.h"
#include "conf/model/held.h"
#include "proxy/keeper/secrets/fetch/value.h"
#include "proxy/keeper/secrets/local/backends.h"

static bool fetch(struct fetch *fetch) {
    const struct secret *secret = fetch->secret;
    /* A project's .env was judged at the launch, and what is written there later has not been. */
    if (secret->held_as)
        return held_copy(secret->held_as, &fetch->value) ||
               fail(&fetch->error, "%s was not read at the launch", secret->file);
    size_t limit = SECRET_SIZE_LIMIT;
    for (const struct secret *reader = secret; reader; reader = reader->next_of_source)
        limit = reader->field ? FIELD_FILE_LIMIT : limit;
    return file_require_regular(secret->file, &fetch->error) &&
           file_read(secret->file, limit, &fetch->value, &fetch->error);
}

const struct backend file_backend = {.fetch = fetch, .keep_ms = 1 * SECONDS, .is_local = true};
