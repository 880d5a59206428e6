#include "proxy/worker/ingress/token_tenants.h"

#include "proxy/common/token.h"
#include "proxy/worker/ingress/tenancy.h"

#include <openssl/evp.h>

enum {
    BASIC_SIZE_LIMIT = 1024
};

struct known_token {
    struct digest_text digest;
    struct tenant *tenant;
};

struct known_tokens {
    struct arena arena;
    struct table by_digest;
    VECTOR(struct known_token) all;
};

static _Thread_local struct known_tokens known;
static _Thread_local struct buffer incoming;

static void replace_tokens(struct slice lines) {
    struct known_tokens fresh = {0};
    while (lines.length) {
        struct slice line = slice_take_until(&lines, '\n');
        struct slice digest = slice_take_until(&line, ' ');
        struct known_token token = {.tenant = table_get(&known.by_digest, NULL, digest)};
        uint64_t expires = 0;
        if (!slice_to_number(slice_take_until(&line, ' '), INT64_MAX, &expires) ||
            !slice_to_string(digest, token.digest.hex, sizeof token.digest.hex))
            continue;
        if (!token.tenant) {

            token.tenant = tenant_new(slice_of(token_tenant_name(&token.digest).text), line, ACCESS_TOKEN);
        }
        token.tenant->expires = expires;
        table_put(&fresh.by_digest, NULL, digest, token.tenant);
        vector_push(&fresh.arena, &fresh.all, token);
    }
    vector_each (token, &known.all)
        if (!table_get(&fresh.by_digest, NULL, slice_of(token->digest.hex)))
            tenancy_end(token->tenant);
    table_free(&known.by_digest);
    arena_free(&known.arena);
    known = fresh;
}

void token_tenants_receive(struct slice lines) {
    buffer_append(&incoming, lines);
    if (lines.length)
        return;
    replace_tokens(buffer_slice(&incoming));
    buffer_free(&incoming);
}

void token_tenants_free(void) {
    buffer_free(&incoming);
    replace_tokens(SLICE(""));
}

static struct slice basic_password(struct slice encoded, char *plain) {
    int length = encoded.length > BASIC_SIZE_LIMIT
                     ? -1
                     : EVP_DecodeBlock((unsigned char *)plain, (const unsigned char *)encoded.data,
                                       (int)encoded.length);
    struct slice padded = {plain, length < 0 ? 0 : (size_t)length};
    struct slice pair = slice_take_until(&padded, 0); /* "=" decodes to NUL */
    slice_take_until(&pair, ':');
    return pair;
}

struct tenant *token_tenants_get(struct slice token) {
    return table_get(&known.by_digest, NULL, slice_of(token_digest(token).hex));
}

struct tenant *token_tenants_find(struct slice authorization) {
    char plain[BASIC_SIZE_LIMIT];
    if (slice_take_prefix_any_case(&authorization, SLICE("Basic ")))
        return token_tenants_get(basic_password(slice_trim(authorization), plain));
    if (slice_has(authorization, ' '))
        slice_take_until(&authorization, ' ');
    return token_tenants_get(slice_trim(authorization));
}
