/* A secret that a program prints, such as `gh auth token`. */
#include "base/capture.h"
#include "base/file.h"
#include "base/system.h"
#include "proxy/common/json.h"
#include "proxy/keeper/secrets/fetch/value.h"
#include "proxy/keeper/secrets/local/backends.h"
#include "proxy/keeper/secrets/local/command_line.h"

enum {
    DEFAULT_TIMEOUT_MS = 20 * SECONDS,
    OUTPUT_LIMIT = 64 * 1024,
};

static bool fetch(struct fetch *fetch) {
    const struct secret *secret = fetch->secret;
    AUTO_ARENA struct arena arena = {0};
    const char *const *words = command_line_prepare(&arena, &secret->command, &fetch->error);
    struct capture run;
    if (!words || !capture_start(&run, words, secret->folder, &fetch->error))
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
