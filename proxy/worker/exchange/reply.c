#include "proxy/worker/exchange/reply.h"

static bool is_dropped(const struct reply *reply, const struct field *field) {
    if (field->kind == FIELD_PROXY_STATUS) /* an origin must not pass its reply off as our refusal */
        return memmem(field->value.data, field->value.length, "credproxy", strlen("credproxy")) != NULL;
    return field->kind == FIELD_SET_COOKIE && reply->drops_cookies;
}

static struct fields cover_fields(const struct reply *reply, const struct fields *fields,
                                  struct field *storage, struct arena *arena) {
    const struct masker *masker = &reply->filters.masker;
    struct fields covered = {storage, 0};
    vector_each (original, fields) {
        struct field field = *original;
        if (!is_dropped(reply, &field) && filter_chain_keep_field(&reply->filters, &field))
            storage[covered.count++] = (struct field){masker_cover(masker, field.name, arena),
                                                      masker_cover(masker, field.value, arena), field.kind};
    }
    return covered;
}

/* A client that came by base URL must stay below it when the origin redirects to itself. */
static void rebase_location(const struct origin *base, struct fields *fields, struct arena *arena) {
    vector_each (field, fields) {
        if (field->kind != FIELD_LOCATION)
            continue;
        struct url url = {*base};
        struct slice value = field->value;
        bool is_path = !slice_take_prefix(&value, SLICE("//")) && slice_take_prefix(&value, SLICE("/"));
        if (is_path ? url_parse_target(field->value, &url) != NULL
                    : url_parse(field->value, &url) || !origin_equals(&url.origin, base))
            continue;
        AUTO_BUFFER struct buffer authority = {0};
        origin_append_authority(base, &authority);
        field->value = slice_of(arena_format(arena, "/%s%.*s%.*s", buffer_string(&authority),
                                             SLICE_ARGS(url.path), SLICE_ARGS(url.query)));
    }
}

static void send_filtered(struct filter_chain *filters, struct slice data) {
    struct reply *reply = CONTAINER_OF(filters, struct reply, filters);
    reply->bytes_sent += data.length;
    reply->client->operations->send_data(reply->client, data);
}

const char *reply_send_head(struct reply *reply, const struct message *head) {
    struct message covered = *head;
    reply->filters.output = send_filtered;
    const char *problem = filter_chain_open(&reply->filters, &covered);
    if (problem)
        return problem;
    reply->status = covered.status;
    reply->bytes_left = covered.has_length ? head->length : 0;
    AUTO_ARENA struct arena arena = {0};
    struct field storage[FIELD_COUNT_LIMIT];
    covered.phrase = masker_cover(&reply->filters.masker, covered.phrase, &arena);
    covered.fields = cover_fields(reply, &head->fields, storage, &arena);
    if (reply->base && head->status / 100 == 3)
        rebase_location(reply->base, &covered.fields, &arena);
    reply->client->operations->send_head(reply->client, &covered);
    return NULL;
}

const char *reply_send_data(struct reply *reply, struct slice data, size_t *taken) {
    const char *problem = filter_chain_write(&reply->filters, data, reply->bytes_left == data.length, taken);
    reply->bytes_left -= reply->bytes_left ? *taken : 0;
    return problem;
}

const char *reply_send_end(struct reply *reply, const struct fields *trailers) {
    const char *problem = filter_chain_end(&reply->filters);
    if (problem)
        return problem;
    AUTO_ARENA struct arena arena = {0};
    struct field storage[FIELD_COUNT_LIMIT];
    struct fields covered = cover_fields(reply, trailers, storage, &arena);
    reply->client->operations->send_end(reply->client, &covered);
    return NULL;
}
