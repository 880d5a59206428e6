#include "proxy/auth/slot.h"

#include <openssl/evp.h>

#define UNRESERVED "-._~"

static void add_json_form(struct mask_forms *forms, struct slice text, const char *escaped) {
    AUTO_BUFFER struct buffer form = {.is_secret = true};
    for (size_t i = 0; i < text.length; i++) {
        if (strchr(escaped, text.data[i]))
            buffer_append_byte(&form, '\\');
        buffer_append_byte(&form, text.data[i]);
    }
    mask_forms_add(forms, buffer_slice(&form));
}

/* An echo usually sits in JSON or in a URL. For most keys these forms are all the same, and cost nothing. */
static void add_plain_forms(struct mask_forms *forms, struct slice secret) {
    AUTO_BUFFER struct buffer encoded = {.is_secret = true};
    buffer_append_percent_encoded(&encoded, secret, UNRESERVED);
    mask_forms_add(forms, secret);
    mask_forms_add(forms, buffer_slice(&encoded));
    add_json_form(forms, secret, "\"\\");
    add_json_form(forms, secret, "\"\\/");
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
    struct slice unpadded = slice_take_until(&padded, '=');
    mask_forms_add(forms, unpadded);
    add_json_form(forms, unpadded, "/");
}

void slot_fill(const struct auth *auth, struct slice secret, struct buffer *text, struct mask_forms *forms) {
    add_plain_forms(forms, secret);
    if (auth->type == AUTH_BASIC) {
        fill_basic(auth, secret, text, forms);
    } else if (auth->type == AUTH_QUERY) {
        buffer_append_percent_encoded(text, secret, UNRESERVED);
    } else {
        buffer_append(text, auth->type == AUTH_BEARER ? SLICE("Bearer ") : slice_of(auth->prefix));
        buffer_append(text, secret);
    }
}
