#include "proxy/worker/exchange/forward.h"

#include "proxy/common/http/basic.h"
#include "proxy/common/token.h"
#include "proxy/worker/auth/type.h"

_Static_assert((int)OUTGOING_ADDED_LIMIT <= (int)FIELD_ADDED_LIMIT, "the codecs must have room for them");

/* Kept from one request to the next, so that none needs an allocation. */
static _Thread_local struct {
    struct buffer target;
    struct buffer authority;
    struct buffer values[OUTGOING_ADDED_LIMIT];
} scratch;

static struct buffer *reuse(struct buffer *buffer) {
    buffer->is_secret = true;
    buffer_clear(buffer);
    return buffer;
}

void forward_free(void) {
    buffer_free(&scratch.target);
    buffer_free(&scratch.authority);
    for (size_t i = 0; i < OUTGOING_ADDED_LIMIT; i++)
        buffer_free(&scratch.values[i]);
}

bool forward_drops_field(const struct field *field, const struct credential *credential) {
    if (field->kind == FIELD_FORWARD_TO || field->kind == FIELD_PROXY_AUTHORIZATION ||
        field->kind == FIELD_REROUTING)
        return true;
    /* With a key of its own, a client could use an allowed API to send data to another account. */
    const struct auth_method *method = credential ? auth_method(&credential->auth) : NULL;
    return method && (field->kind == FIELD_CREDENTIAL ||
                      (method->owns_field && method->owns_field(&credential->auth, field->name)));
}

static bool is_client_credential(const struct query_item *item, const struct forwarding *forwarding) {
    if (forwarding->may_have_token && token_is_in(item->value))
        return true;
    if (!forwarding->credential)
        return false;
    const struct auth *auth = &forwarding->credential->auth;

    return query_item_is(item, SLICE("access_token")) || /* RFC 6750, 2.3 */
           query_item_is(item, SLICE("private_token")) || query_item_is(item, SLICE("job_token")) ||
           (auth_method(auth)->owns_parameter && auth_method(auth)->owns_parameter(auth, item));
}

static void append_query(struct buffer *target, const struct forwarding *forwarding) {
    struct slice query = forwarding->url->query;
    if (!forwarding->credential && !forwarding->may_have_token) {
        buffer_append(target, query);
        return;
    }
    size_t path_length = buffer_length(target);
    for (struct query_item item; query_next(&query, &item);) {
        if (is_client_credential(&item, forwarding))
            continue;
        buffer_append_byte(target, (char)(buffer_length(target) == path_length ? '?' : item.whole.data[0]));
        buffer_append(target, slice_skip(item.whole, 1));
    }
}

static void copy_fields(const struct fields *fields, const struct forwarding *forwarding,
                        struct fields *kept) {
    vector_each (field, fields) {
        if (forward_drops_field(field, forwarding->credential) ||
            (field->kind == FIELD_EXPECT && forwarding->was_continued) ||
            (field->kind == FIELD_RANGE_CHECKSUM && forwarding->range.length) ||
            (field->kind == FIELD_WEBSOCKET_EXTENSIONS && forwarding->is_reply_searched))
            continue;
        struct field *copy = &kept->items[kept->count++];
        *copy = *field;
        if (field->kind == FIELD_ACCEPT_ENCODING && forwarding->is_reply_searched)
            copy->value = forwarding->offers_gzip ? SLICE("gzip") : SLICE("identity");
        if (field->kind == FIELD_MESSAGE_ENCODINGS && forwarding->is_reply_searched)
            copy->value = SLICE("identity");
        if (field->kind == FIELD_RANGE && forwarding->range.length)
            copy->value = forwarding->range;
    }
}

static void address_parent(struct outgoing *outgoing, const struct forwarding *forwarding,
                           struct message *head) {
    if (forwarding->parent_credential) {
        basic_append(outgoing->values, slice_of(forwarding->parent_credential->auth.user),
                     forwarding->parent_values.parts[PART_SECRET]);
        outgoing_add_field(outgoing, SLICE("Proxy-Authorization"));
    }
    origin_append(&forwarding->url->origin, outgoing->values);
    buffer_append(outgoing->values, head->target);
    head->target = buffer_slice(outgoing->values);
}

const struct credential *forward_credential(const struct credential *credential,
                                            const struct message *request, const struct url *url) {
    const struct auth_method *method = credential ? auth_method(&credential->auth) : NULL;
    return method && method->leaves_alone && method->leaves_alone(&credential->auth, request, url)
               ? NULL
               : credential;
}

void forward_head(struct stream *origin, const struct message *request, const struct forwarding *forwarding) {
    const struct credential *credential = forwarding->credential;
    struct field fields[FIELD_COUNT_LIMIT + OUTGOING_ADDED_LIMIT];
    for (size_t i = 0; i < OUTGOING_ADDED_LIMIT; i++)
        reuse(&scratch.values[i]);
    origin_append_authority(&forwarding->url->origin, reuse(&scratch.authority));
    struct outgoing outgoing = {.request = request,
                                .url = forwarding->url,
                                .body = forwarding->body,
                                .authority = buffer_slice(&scratch.authority),
                                .target = reuse(&scratch.target),
                                .fields = {fields, 0},
                                .values = scratch.values};
    copy_fields(&request->fields, forwarding, &outgoing.fields);
    buffer_append(outgoing.target, forwarding->url->path);
    append_query(outgoing.target, forwarding);
    if (credential)
        auth_method(&credential->auth)->apply(&credential->auth, forwarding->values.parts, &outgoing);

    struct message head = *request;
    head.target = buffer_slice(outgoing.target);
    head.authority = outgoing.authority;
    if (origin->is_to_parent)
        address_parent(&outgoing, forwarding, &head);
    head.fields = outgoing.fields;
    origin->operations->send_head(origin, &head);
}

void forward_end(struct stream *origin, const struct fields *trailers, const struct credential *credential) {
    struct field storage[FIELD_COUNT_LIMIT];
    struct fields kept = {storage, 0};
    /* Some servers merge trailers into the head, which has been judged already. */
    vector_each (field, trailers)
        if (field->kind == FIELD_OTHER && !forward_drops_field(field, credential))
            storage[kept.count++] = *field;
    origin->operations->send_end(origin, &kept);
}
