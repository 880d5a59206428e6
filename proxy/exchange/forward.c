#include "proxy/exchange/forward.h"

#include "proxy/tokens/token.h"

static bool is_dropped(const struct field *field, const struct credential *credential) {
    if (field->kind == FIELD_FORWARD_TO || field->kind == FIELD_PROXY_AUTHORIZATION ||
        field->kind == FIELD_REROUTING)
        return true;
    /* With a key of its own, a client could use an allowed API to send data to another account. */
    return credential && (field->kind == FIELD_CREDENTIAL ||
                          (credential->auth.type != AUTH_QUERY &&
                           field_names_match(field->name, slice_of(credential->auth.name))));
}

static bool accepts_gzip(struct slice value) {
    for (struct slice item; field_next_item(&value, &item);) {
        struct slice coding = slice_trim(slice_take_until(&item, ';'));
        struct slice weight = slice_trim(item);
        bool is_declined = slice_take_prefix(&weight, SLICE("q=0"));
        for (size_t i = 0; i < weight.length; i++)
            is_declined &= weight.data[i] == '.' || weight.data[i] == '0';
        if (slice_equals_any_case(coding, SLICE("gzip")))
            return !is_declined;
    }
    return false;
}

static bool is_client_credential(const struct query_item *item, const struct forwarding *forwarding) {
    if (forwarding->may_have_token && token_is_in(item->value))
        return true;
    if (!forwarding->credential)
        return false;
    const struct auth *auth = &forwarding->credential->auth;
    struct slice slot = slice_of(auth->name);
    return query_item_is(item, SLICE("access_token")) || /* RFC 6750, 2.3 */
           query_item_is(item, SLICE("private_token")) || query_item_is(item, SLICE("job_token")) ||
           (auth->type == AUTH_QUERY
                ? query_item_is(item, slot)
                : field_names_match(slot, SLICE("x-goog-api-key")) && query_item_is(item, SLICE("key")));
}

static void append_query(struct buffer *target, const struct forwarding *forwarding) {
    struct slice query = forwarding->url->query;
    const struct auth *auth = forwarding->credential ? &forwarding->credential->auth : NULL;
    if (!auth && !forwarding->may_have_token) {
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
    if (!auth || auth->type != AUTH_QUERY)
        return;
    target->is_secret = true;
    if (buffer_length(target) != path_length + 1)
        buffer_append_byte(target, buffer_length(target) == path_length ? '?' : '&');
    buffer_append(target, slice_of(auth->name));
    buffer_append_byte(target, '=');
    buffer_append(target, forwarding->credential_text);
}

void forward_head(struct stream *origin, const struct message *request, const struct forwarding *forwarding) {
    const struct credential *credential = forwarding->credential;
    struct field fields[FIELD_COUNT_LIMIT + 2];
    struct message outgoing = *request;
    outgoing.fields = (struct fields){fields, 0};
    vector_each (field, &request->fields) {
        if (is_dropped(field, credential) ||
            (field->kind == FIELD_WEBSOCKET_EXTENSIONS && forwarding->is_reply_searched))
            continue;
        struct field *copy = &fields[outgoing.fields.count++];
        *copy = *field;
        if (field->kind == FIELD_ACCEPT_ENCODING && forwarding->is_reply_searched)
            copy->value = accepts_gzip(field->value) ? SLICE("gzip") : SLICE("identity");
        if (field->kind == FIELD_MESSAGE_ENCODINGS && forwarding->is_reply_searched)
            copy->value = SLICE("identity");
    }
    if (credential && credential->auth.type != AUTH_QUERY)
        fields[outgoing.fields.count++] =
            (struct field){slice_of(credential->auth.name), forwarding->credential_text, FIELD_CREDENTIAL};

    if (forwarding->parent_credential_text.length)
        fields[outgoing.fields.count++] = (struct field){
            SLICE("Proxy-Authorization"), forwarding->parent_credential_text, FIELD_CREDENTIAL};

    AUTO_BUFFER struct buffer target = {0};
    AUTO_BUFFER struct buffer authority = {0};
    if (origin->is_to_parent)
        origin_append(&forwarding->url->origin, &target);
    buffer_append(&target, forwarding->url->path);
    append_query(&target, forwarding);
    origin_append_authority(&forwarding->url->origin, &authority);
    outgoing.target = buffer_slice(&target);
    outgoing.authority = buffer_slice(&authority);
    origin->operations->send_head(origin, &outgoing);
}

void forward_end(struct stream *origin, const struct fields *trailers, const struct credential *credential) {
    struct field storage[FIELD_COUNT_LIMIT];
    struct fields kept = {storage, 0};
    /* Some servers merge trailers into the head, which has been judged already. */
    vector_each (field, trailers)
        if (field->kind == FIELD_OTHER && !is_dropped(field, credential))
            storage[kept.count++] = *field;
    origin->operations->send_end(origin, &kept);
}
