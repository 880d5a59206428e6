#include "proxy/worker/auth/type.h"

#include "base/memory.h"

#include <string.h>

#define UNRESERVED "-._~"

/* An echo usually sits in a URL or in JSON, and libraries differ in what they escape there. For a key of
 * letters, digits, - and _ all of these give the same text, and cost nothing. */
static const struct encoding {
    const char *hex_prefix;
    bool is_upper_case;
    const char *kept;        /* percent-encoding: the punctuation that stays */
    const char *as_hex;      /* JSON: what becomes \u00XX */
    const char *backslashed; /* JSON: what gets a backslash */
} encodings[] = {
    {"%", true, .kept = UNRESERVED},
    {"%", false, .kept = UNRESERVED},
    {"%", true, .kept = UNRESERVED "/"},                        /* Python */
    {"\\u00", .as_hex = "", .backslashed = "\"\\"},             /* most */
    {"\\u00", .as_hex = "", .backslashed = "\"\\/"},            /* PHP */
    {"\\u00", .as_hex = "<>&", .backslashed = "\"\\"},          /* Go */
    {"\\u00", .as_hex = "<>&='", .backslashed = "\"\\"},        /* Gson */
    {"\\u00", true, .as_hex = "<>&+'`\"", .backslashed = "\\"}, /* .NET */
};

static void encode(const struct encoding *encoding, struct slice text, struct buffer *out) {
    for (size_t i = 0; i < text.length; i++) {
        char byte = text.data[i];
        if (encoding->kept ? !slice_is_word((struct slice){&byte, 1}, encoding->kept)
                           : strchr(encoding->as_hex, byte) != NULL)
            buffer_append_format(out, encoding->is_upper_case ? "%s%02X" : "%s%02x", encoding->hex_prefix,
                                 (unsigned char)byte);
        else
            buffer_append_format(out, "%s%c",
                                 !encoding->kept && strchr(encoding->backslashed, byte) ? "\\" : "", byte);
    }
}

static void add_forms(struct mask_forms *forms, struct slice text) {
    struct buffer made[COUNT_OF(encodings)] = {0};
    mask_forms_add(forms, text);
    for (size_t i = 0; i < COUNT_OF(encodings); i++) {
        made[i].is_secret = true;
        encode(&encodings[i], text, &made[i]);
        bool is_new = !slice_equals(buffer_slice(&made[i]), text);
        for (size_t earlier = 0; earlier < i; earlier++)
            is_new &= !slice_equals(buffer_slice(&made[i]), buffer_slice(&made[earlier]));
        if (is_new)
            mask_forms_add(forms, buffer_slice(&made[i]));
    }
    for (size_t i = 0; i < COUNT_OF(encodings); i++)
        buffer_free(&made[i]);
}

void auth_add_forms(const struct auth *auth, struct slice value, struct mask_forms *forms) {
    AUTO_BUFFER struct buffer sent = {.is_secret = true};
    add_forms(forms, value);
    if (auth_method(auth)->encode) {
        auth_method(auth)->encode(auth, value, &sent);
        add_forms(forms, buffer_slice(&sent));
    }
}

const struct auth_method *auth_method(const struct auth *auth) {
    static const struct auth_method *const methods[] = {[AUTH_BEARER] = &header_method,
                                                        [AUTH_HEADER] = &header_method,
                                                        [AUTH_BASIC] = &basic_method,
                                                        [AUTH_QUERY] = &query_method,
                                                        [AUTH_SIGV4] = &sigv4_method};
    return methods[auth->type];
}

void outgoing_add_field(struct outgoing *outgoing, struct slice name) {
    outgoing->fields.items[outgoing->fields.count++] =
        (struct field){name, buffer_slice(outgoing->values++), FIELD_CREDENTIAL};
}
