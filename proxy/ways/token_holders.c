#include "proxy/ways/token_holders.h"

#include "proxy/tokens/token.h"

#include <openssl/evp.h>

enum {
    BASIC_SIZE_LIMIT = 1024
};

struct holder {
    struct digest_text digest;
    struct tenant *tenant;
};

struct holders {
    struct arena arena;
    struct table by_digest;
    VECTOR(struct holder) all;
};

static _Thread_local struct holders holders;
static _Thread_local struct buffer incoming;

static void replace_holders(struct slice lines) {
    struct holders fresh = {0};
    while (lines.length) {
        struct slice line = slice_take_until(&lines, '\n');
        struct slice digest = slice_take_until(&line, ' ');
        struct holder holder = {.tenant = table_get(&holders.by_digest, NULL, digest)};
        uint64_t expires = 0;
        if (!slice_to_number(slice_take_until(&line, ' '), INT64_MAX, &expires) ||
            !slice_to_string(digest, holder.digest.hex, sizeof holder.digest.hex))
            continue;
        if (!holder.tenant) {

            holder.tenant = tenant_new(slice_of(token_holder_name(&holder.digest).text), line, ACCESS_TOKEN);
        }
        holder.tenant->expires = expires;
        table_put(&fresh.by_digest, NULL, digest, holder.tenant);
        vector_push(&fresh.arena, &fresh.all, holder);
    }
    vector_each (holder, &holders.all)
        if (!table_get(&fresh.by_digest, NULL, slice_of(holder->digest.hex)))
            tenant_end(holder->tenant);
    table_free(&holders.by_digest);
    arena_free(&holders.arena);
    holders = fresh;
}

void token_holders_receive(struct slice lines) {
    buffer_append(&incoming, lines);
    if (lines.length)
        return;
    replace_holders(buffer_slice(&incoming));
    buffer_free(&incoming);
}

void token_holders_free(void) {
    buffer_free(&incoming);
    replace_holders(SLICE(""));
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

struct tenant *token_holders_get(struct slice token) {
    return table_get(&holders.by_digest, NULL, slice_of(token_digest(token).hex));
}

struct tenant *token_holders_find(struct slice authorization) {
    char plain[BASIC_SIZE_LIMIT];
    if (slice_take_prefix(&authorization, SLICE("Basic ")))
        return token_holders_get(basic_password(slice_trim(authorization), plain));
    if (slice_has(authorization, ' '))
        slice_take_until(&authorization, ' ');
    return token_holders_get(slice_trim(authorization));
}
