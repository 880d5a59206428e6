/* A secret that a program prints, such as `gh auth token`. */
#include "base/capture.h"
#include "base/file.h"
#include "base/system.h"
#include "conf/model/locations.h"
#include "proxy/common/json.h"
#include "proxy/keeper/secrets/fetch/value.h"
#include "proxy/keeper/secrets/local/backends.h"

enum {
    DEFAULT_TIMEOUT_MS = 20 * SECONDS,
    OUTPUT_LIMIT = 64 * 1024,
};

static bool fetch(struct fetch *fetch) {
    const struct secret *secret = fetch->secret;
    AUTO_ARENA struct arena arena = {0};
    const char *program = program_find(&arena, secret->command.items[0], location_trusted_path(&arena));
    if (!program || strchr(program, '='))
        return fail(&fetch->error, "there is no program %s on PATH, outside the working directory",
                    secret->command.items[0]);
    string_vector words = {0};
    vector_push(&arena, &words, "/usr/bin/env");
    vector_push(&arena, &words, arena_format(&arena, "PATH=%s", location_trusted_path(&arena)));
    vector_each (word, &secret->command)
        vector_push(&arena, &words, word == secret->command.items ? program : *word);
    struct capture run;
    if (!capture_start(&run, words.items, secret->folder, &fetch->error))
        return false;
    run.name = secret->command.items[0];
    if (!capture_finish(&run, secret->timeout_ms ? secret->timeout_ms : DEFAULT_TIMEOUT_MS, OUTPUT_LIMIT,
                        &fetch->value, &fetch->error))
        return false;
    /* JSON output may say when it expires, as that of AWS's credential_process does. */
    AUTO_JSON json_t *fields = secret->field ? json_read(buffer_slice(&fetch->value), 0) : NULL;
    fetch->lifetime_ms = milliseconds_until(json_string_value(json_object_get(fields, "Expiration")));
    return true;
}

const struct backend command_backend = {.fetch = fetch, .keep_ms = 5 * MINUTES};
