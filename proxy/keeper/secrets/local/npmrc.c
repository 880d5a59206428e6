/* A registry's token, where `npm login` put it. */
#include "conf/presets/mirrors/npmrc.h"
#include "base/file.h"
#include "base/system.h"
#include "conf/presets/mirrors/mirrors.h"
#include "proxy/keeper/secrets/local/backends.h"

static bool fetch(struct fetch *fetch) {
    AUTO_BUFFER struct buffer text = {.is_secret = true};
    if (!file_read_optional_text(fetch->secret->file, TOOL_SETTINGS_LIMIT, &text, &fetch->error))
        return false;
    buffer_append(&fetch->value, npmrc_get(buffer_slice(&text), slice_of(fetch->secret->field)));
    return true;
}

const struct backend npmrc_backend = {.fetch = fetch, .keep_ms = 1 * SECONDS, .is_local = true};
