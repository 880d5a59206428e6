#include "proxy/keeper/tokens.h"

#include "proxy/common/event/loop.h"
#include "proxy/keeper/secrets/store.h"
#include "proxy/keeper/supervisor.h"
#include "proxy/keeper/takeover.h"

/* The wait for an expiry is limited, since the wall clock may step or the machine may sleep. */
enum {
    LONGEST_WAIT_SECONDS = 3600
};

void tokens_send(struct keeper *keeper) {
    const token_vector *tokens = &keeper->tokens.all;
    for (size_t next = 0; next < tokens->count;) {
        AUTO_BUFFER struct buffer lines = {0};
        for (; next < tokens->count && buffer_length(&lines) < CONTROL_SIZE_LIMIT / 2; next++)
            buffer_append_format(&lines, "%s %lld %s\n", tokens->items[next].digest.hex,
                                 (long long)tokens->items[next].expires, tokens->items[next].profile);
        supervisor_broadcast(keeper, &(struct control_message){CONTROL_TOKENS, {buffer_slice(&lines)}});
    }
    supervisor_broadcast(keeper, &(struct control_message){CONTROL_TOKENS});
}

static void on_expiry(evutil_socket_t unused, short what, void *keeper) {
    struct error error;
    if (!tokens_read(keeper, &error))
        log_line("%s", error.text);
}

static void list_free(struct token_list *list) {
    table_free(&list->by_tenant);
    arena_free(&list->arena);
}

/* Fills the list when the store cannot be read, as when descriptors run out. A revocation may be the reason
 * for the reading, and must take effect. It deletes the token's file, so a token stays only if its file is
 * seen to be there. */
static void keep_unrevoked(const struct keeper *keeper, struct token_list *fresh) {
    fresh->all = (token_vector){0};
    vector_each (token, &keeper->tokens.all) {
        if (token->expires <= time(NULL) || !token_store_has(keeper->policy->state, &token->digest))
            continue;
        struct stored_token kept = *token;
        kept.profile = arena_format(&fresh->arena, "%s", token->profile);
        vector_push(&fresh->arena, &fresh->all, kept);
    }
}

bool tokens_read(struct keeper *keeper, struct error *error) {
    struct token_list fresh = {0};
    bool is_read = token_store_list(keeper->policy->state, &fresh.arena, &fresh.all, error);
    if (!is_read)
        keep_unrevoked(keeper, &fresh);
    time_t now = time(NULL);
    time_t wait = is_read ? LONGEST_WAIT_SECONDS : 1;
    vector_each (token, &fresh.all) {
        table_put(&fresh.by_tenant, NULL, slice_of(token_tenant_name(&token->digest).text), token);
        wait = token->expires - now < wait ? token->expires - now : wait;
    }
    vector_each (token, &keeper->tokens.all) {
        struct token_name tenant = token_tenant_name(&token->digest);
        if (!table_get(&fresh.by_tenant, NULL, slice_of(tenant.text)))
            secret_store_end_tenant(keeper->secrets, tenant.text);
    }
    list_free(&keeper->tokens);
    keeper->tokens = fresh;
    tokens_send(keeper);
    if (!keeper->token_expiry)
        keeper->token_expiry = memory_require(evtimer_new(keeper->base, on_expiry, keeper));
    event_add_after(keeper->token_expiry, wait > 0 ? (uint64_t)wait * SECONDS : 0);
    return is_read;
}

bool tokens_refresh(struct keeper *keeper, struct error *error) {
    takeover_tell(keeper, &(struct control_message){CONTROL_TOKENS_CHANGED});
    return !keeper->listeners.count || tokens_read(keeper, error);
}

void tokens_free(struct keeper *keeper) {
    list_free(&keeper->tokens);
    if (keeper->token_expiry)
        event_free(keeper->token_expiry);
}
