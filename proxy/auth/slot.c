#include "proxy/auth/slot.h"

#include <openssl/evp.h>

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
_Static_assert(2 * (1 + COUNT_OF(encodings)) <= MASK_FORM_LIMIT, "room for a secret and its Basic form");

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
    mask_forms_add(forms, text);
    for (size_t i = 0; i < COUNT_OF(encodings); i++) {
        AUTO_BUFFER struct buffer form = {.is_secret = true};
        encode(&encodings[i], text, &form);
        mask_forms_add(forms, buffer_slice(&form));
    }
}

static void fill_basic(const struct auth *auth, struct slice secret, struct buffer *text,
                       struct mask_forms *forms) {
    AUTO_BUFFER struct buffer pair = {.is_secret = true};
    buffer_append_format(&pair, "%s:", auth->user);
    buffer_append(&pair, secret);
    buffer_append(text, SLICE("Basic "));
    char *encoded = buffer_reserve(text, EVP_ENCODE_LENGTH(buffer_length(&pair)));
    int length = EVP_EncodeBlock((unsigned char *)encoded, (const unsigned char *)buffer_slice(&pair).data,
                                 (int)buffer_length(&pair));
    buffer_commit(text, (size_t)length);

    struct slice padded = {encoded, (size_t)length};
    add_forms(forms, slice_take_until(&padded, '='));
}

void slot_fill(const struct auth *auth, struct slice secret, struct buffer *text, struct mask_forms *forms) {
    add_forms(forms, secret);
    if (auth->type == AUTH_BASIC) {
        fill_basic(auth, secret, text, forms);
    } else if (auth->type == AUTH_QUERY) {
        buffer_append_percent_encoded(text, secret, UNRESERVED);
    } else {
        buffer_append(text, auth->type == AUTH_BEARER ? SLICE("Bearer ") : slice_of(auth->prefix));
        buffer_append(text, secret);
    }
}
