/* A registry's token, where `npm login` put it. */
#include "proxy/secrets/backend.h"

#include "base/file.h"
#include "base/system.h"
#include "conf/mirrors/mirrors.h"
#include "conf/mirrors/npmrc.h"

static bool fetch(const struct policy *policy, const struct secret *secret, struct buffer *value,
                  struct error *error) {
    AUTO_BUFFER struct buffer text = {.is_secret = true};
    if (!file_read_optional_text(secret->file, TOOL_SETTINGS_LIMIT, &text, error))
        return false;
    buffer_append(value, npmrc_get(buffer_slice(&text), slice_of(secret->field)));
    return true;
}

const struct backend npmrc_backend = {fetch, 1 * SECONDS};
