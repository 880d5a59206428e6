#include "proxy/keeper/secrets/local/unlock.h"

#include "base/system.h"
#include "conf/model/command_line.h"
#include "conf/model/held.h"
#include "proxy/keeper/secrets/fetch/value.h"

#include <stdlib.h>

enum {
    PATIENCE_MS = 1 * MINUTES /* no request is waiting, and a person may be typing */
};

static bool unlock(const struct secret *secret, struct error *error) {
    AUTO_BUFFER struct buffer output = {.is_secret = true};
    AUTO_BUFFER struct buffer value = {.is_secret = true};
    if (!held_copy(secret->source, &output) &&
        !command_line_run(&secret->command, secret->folder,
                          secret->timeout_ms ? secret->timeout_ms : PATIENCE_MS, &output, error))
        return secret_add_advice(secret, error);
    held_keep(secret->source, buffer_slice(&output));
    return secret_extract(secret, buffer_slice(&output), &value, error) ||
           fail_within(error, "what %s printed", secret->command.items[0]);
}

bool secrets_unlock(const struct policy *policy, struct error *error) {
    vector_each (secret, &policy->secrets)
        if ((*secret)->is_fetched_first && !unlock(*secret, error))
            return fail_within(error, "the secret '%s' is unavailable", (*secret)->name);
    unsetenv("GPG_TTY");
    return true;
}
