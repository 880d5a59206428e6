#include "proxy/common/token.h"

#include "base/system.h"

#define TOKEN_PREFIX "cpx_"

struct token token_generate(void) {
    struct token token = {TOKEN_PREFIX};
    size_t prefix = strlen(token.text);
    random_hex(token.text + prefix, sizeof token.text - prefix - 1);
    return token;
}

struct digest_text token_digest(struct slice token) {
    return digest_as_text(digest_of(token));
}

bool token_is_in(struct slice text) {
    const char *start =
        text.length ? memmem(text.data, text.length, TOKEN_PREFIX, strlen(TOKEN_PREFIX)) : NULL;
    return start && (size_t)(text.data + text.length - start) >= sizeof(struct token) - 1;
}

struct token_name token_tenant_name(const struct digest_text *digest) {
    struct token_name name = {"token:"};
    memcpy(name.text + strlen(name.text), digest->hex, TOKEN_ID_LENGTH);
    return name;
}
