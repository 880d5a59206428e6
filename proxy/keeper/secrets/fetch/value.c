#include "proxy/keeper/secrets/fetch/value.h"

#include "base/file.h"
#include "conf/model/field.h"
#include "conf/model/login.h"
#include "proxy/common/json.h"

#include <stdlib.h>
#include <time.h>

bool secret_file_read(const char *path, struct buffer *value, struct error *error) {
    return file_require_regular(path, error) && file_read(path, SECRET_SIZE_LIMIT, value, error);
}

bool secret_add_advice(const struct secret *secret, struct error *error) {
    struct error cause = *error;
    if (secret->ways)
        error_set(error, "%s%s%s. %s", cause.text, secret->problem ? ", and " : "",
                  secret->problem ? secret->problem : "", secret->ways);
    else if (secret->kind == SECRET_COMMAND)
        error_set(error, "%s; run it yourself to see why, or to unlock it", cause.text);
    return false;
}

const char *secret_from_environment(const struct secret *secret, struct error *error) {
    AUTO_BUFFER struct buffer names = {0};
    vector_each (name, &secret->variables) {
        const char *value = getenv(*name);
        if (value && *value)
            return value;
        buffer_append_format(&names, "%s%s", buffer_length(&names) ? " or " : "", *name);
    }
    error_set(error, "the variable %s is empty or not set", buffer_string(&names));
    secret_add_advice(secret, error);
    return NULL;
}

bool secret_clean(struct slice *value, bool needs_ascii, struct error *error) {
    slice_take_prefix(value, SLICE("\xef\xbb\xbf"));
    *value = slice_trim(*value);
    if (!value->length)
        return fail(error, "it is empty");
    if (value->length > SECRET_SIZE_LIMIT)
        return fail(error, "it is larger than the limit of %d KiB", SECRET_SIZE_LIMIT / 1024);
    if (slice_has(*value, 0))
        return fail(error, "it has NUL bytes; if it was saved as UTF-16, save it as UTF-8");
    if (slice_has(*value, '\n') || slice_has(*value, '\r'))
        return fail(error, "it has more than one line, which cannot go in a header");
    for (size_t i = 0; i < value->length; i++) {
        if (ascii_is_control(value->data[i]))
            return fail(error, "it has a control character, which cannot go in a header");
        if (needs_ascii && (value->data[i] & 0x80))
            return fail(error, "it has a character outside ASCII (perhaps a non-breaking space or a curly "
                               "quote), which cannot go in a header");
    }
    return true;
}

static bool check_document(struct slice *text, struct error *error) {
    slice_take_prefix(text, SLICE("\xef\xbb\xbf"));
    if (!slice_trim(*text).length)
        return fail(error, "it is empty");
    return !slice_has(*text, 0) || fail(error, "it has NUL bytes; save it as PEM or JSON, in UTF-8");
}

bool secret_extract(const struct secret *secret, struct slice stored, struct buffer *value,
                    struct error *error) {
    AUTO_JSON json_t *fields = NULL;
    AUTO_BUFFER struct buffer decoded = {.is_secret = true};
    if (secret->field && (secret->kind == SECRET_FILE || secret->kind == SECRET_ENV)) {
        if (field_read(stored, secret->field, &decoded, error) != FIELD_FOUND)
            return false;
        stored = buffer_slice(&decoded);
    } else if (secret->field && secret->kind != SECRET_NPMRC) {
        const json_t *field = json_object_get(fields = json_read(stored, 0), secret->field);
        if (!json_is_object(fields))
            return fail(error, "it is not a JSON object, so it has no field '%s'", secret->field);
        if (!json_is_string(field))
            return fail(error, field ? "its field '%s' is not a string" : "it has no field '%s'",
                        secret->field);
        stored = json_text(field);
    }
    if (!(secret->is_document ? check_document(&stored, error)
                              : secret_clean(&stored, secret->goes_in_header, error)))
        return false;
    if (secret->renewal && !login_check(stored, secret->renewal, error))
        return false;
    buffer_append(value, stored);
    return true;
}

uint64_t milliseconds_until(const char *text) {
    struct tm parts = {0};
    const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;
    if (!rest || !strptime(rest + strspn(rest, ".0123456789"), "%z", &parts))
        return 0;
    long offset = parts.tm_gmtoff;
    time_t left = timegm(&parts) - offset - time(NULL);
    return left > 0 ? (uint64_t)left * 1000 : 1;
}
