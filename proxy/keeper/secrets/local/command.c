/* A secret that a program prints, such as `gh auth token`. */
#include "base/system.h"
#include "conf/model/command_line.h"
#include "conf/model/held.h"
#include "proxy/common/json.h"
#include "proxy/keeper/secrets/fetch/value.h"
#include "proxy/keeper/secrets/local/backends.h"

static bool fetch(struct fetch *fetch) {
    const struct secret *secret = fetch->secret;
    if (!held_take(secret->held_as ? secret->held_as : secret->source, &fetch->value) &&
        !command_line_run(&secret->command, secret->folder, secret->timeout_ms, &fetch->value, &fetch->error))
        return secret_add_advice(secret, &fetch->error);
    /* JSON output may say when it expires, as that of AWS's credential_process does. */
    AUTO_JSON json_t *fields = secret->field ? json_read(buffer_slice(&fetch->value), 0) : NULL;
    fetch->lifetime_ms = milliseconds_until(json_string_value(json_object_get(fields, "Expiration")));
    return true;
}

const struct backend command_backend = {.fetch = fetch, .keep_ms = 5 * MINUTES};
