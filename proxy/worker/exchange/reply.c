#include "proxy/worker/exchange/reply.h"

#include "proxy/worker/filters/websocket.h"
#include "proxy/worker/inspect/mcp.h"

#define ZLIB_CONST
#include <stdlib.h>
#include <zlib.h>

enum {
    INFLATE_SIZE = 32 * 1024,
    INFLATER_SIZE = 40 * 1024, /* its window and its tables */
    GZIP_OR_ZLIB_WINDOW = 32 + MAX_WBITS,
};

static bool is_trimmed(const struct reply *reply) {
    return reply->range && reply->range->is_trimming;
}

static bool is_dropped(const struct reply *reply, const struct field *field) {
    if (field->kind == FIELD_PROXY_STATUS) /* it marks our own refusals */
        return memmem(field->value.data, field->value.length, "credproxy", strlen("credproxy")) != NULL;
    return (field->kind == FIELD_SET_COOKIE && reply->drops_cookies) ||
           (field->kind == FIELD_CONTENT_ENCODING && reply->is_decoded) ||
           ((reply->is_decoded || is_trimmed(reply)) && field_is_body_checksum(field->name)) ||
           (reply->is_decoded && field_is_file_checksum(field->name));
}

static struct fields cover_fields(const struct reply *reply, const struct fields *fields,
                                  struct field *storage, struct arena *arena) {
    struct fields covered = {storage, 0};
    vector_each (field, fields) {
        if (is_dropped(reply, field))
            continue;
        struct slice value = field->kind == FIELD_CONTENT_RANGE && is_trimmed(reply)
                                 ? slice_of(reply->range->content_range)
                                 : field->value;
        storage[covered.count++] = (struct field){masker_cover(&reply->masker, field->name, arena),
                                                  masker_cover(&reply->masker, value, arena), field->kind};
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

static const char *choose_decoding(struct reply *reply, const struct message *head) {
    enum encoding encoding = encoding_of(head, reply->clues);
    reply->is_decoded = encoding == ENCODING_COMPRESSED;
    if (encoding == ENCODING_UNREADABLE || (encoding == ENCODING_STORED && reply->listed_tools))
        return "it is neither gzip nor deflate, or is encoded twice";
    return reply->is_decoded && head->status == 206 ? "it is a part of a compressed body" : NULL;
}

static const char *choose_framing(struct reply *reply, struct message *head) {
    if (head->opens_tunnel) {
        reply->websocket = memory_new(sizeof *reply->websocket);
        return fields_find(&head->fields, FIELD_WEBSOCKET_EXTENSIONS, NULL) ? "it uses a WebSocket extension"
                                                                            : NULL;
    }
    const char *problem = choose_decoding(reply, head);
    if (problem || !head->has_body)
        return problem;
    if (reply->listed_tools && (head->status == 206 || message_is_enveloped(head)))
        return "it may list tools, and is a range or gRPC";
    if (message_is_enveloped(head)) {
        reply->envelopes = memory_new(sizeof *reply->envelopes);
    } else if (reply->listed_tools) {
        struct slice type = message_content_type(head);
        reply->tool_filter = memory_new(sizeof *reply->tool_filter);
        reply->tool_filter->is_event_stream = slice_take_prefix_any_case(&type, SLICE("text/event-stream"));
    }
    if (reply->range)
        problem = byte_range_begin(reply->range, head);
    else if (reply->refuses_unasked_part && head->status == 206)
        problem = byte_range_begin(&(struct byte_range){0}, head);
    if (problem)
        return problem;
    if (is_trimmed(reply) && (reply->is_decoded || reply->envelopes || reply->tool_filter))
        return "it is a part of a body that can only be read whole";
    return reply->envelopes && reply->is_decoded ? "it is gRPC, with a Content-Encoding" : NULL;
}

const char *reply_send_head(struct reply *reply, const struct message *head, const char *masked_field) {
    struct message covered = *head;
    const char *problem = reply->is_guarded ? choose_framing(reply, &covered) : NULL;
    if (problem && (head->has_body || head->opens_tunnel))
        return problem;
    /* It goes on decoded. A compressed size, even in answer to HEAD, would tell how much a guess has in
     * common with the secret. */
    if ((reply->is_decoded || reply->envelopes || reply->tool_filter || problem) && head->length)
        covered.has_length = false;
    if (reply->is_decoded && head->has_body) {
        reply->inflater = memory_new(sizeof *reply->inflater);
        memory_require(inflateInit2(reply->inflater, GZIP_OR_ZLIB_WINDOW) == Z_OK ? reply : NULL);
        reply->is_between_members = true;
        share_keep(reply->share, INFLATER_SIZE);
    }
    if (masked_field && head->has_body && !reply->envelopes)
        reply->field_mask = field_mask_new(masked_field, head);
    reply->status = covered.status;
    reply->bytes_left = covered.has_length ? head->length : 0;
    AUTO_ARENA struct arena arena = {0};
    struct field storage[FIELD_COUNT_LIMIT];
    covered.phrase = masker_cover(&reply->masker, covered.phrase, &arena);
    covered.fields = cover_fields(reply, &head->fields, storage, &arena);
    if (reply->base && head->status / 100 == 3)
        rebase_location(reply->base, &covered.fields, &arena);
    reply->client->operations->send_head(reply->client, &covered);
    return NULL;
}

static void send_shown(void *context, struct slice text) {
    struct reply *reply = context;
    reply->bytes_sent += text.length;
    reply->client->operations->send_data(reply->client, text);
}

static void send_trimmed(void *context, struct slice text) {
    struct reply *reply = context;
    if (is_trimmed(reply))
        byte_range_feed(reply->range, text, send_shown, reply);
    else
        send_shown(reply, text);
}

static void send_masked(void *context, struct slice text) {
    struct reply *reply = context;
    if (reply->field_mask)
        field_mask_feed(reply->field_mask, text, send_trimmed, reply);
    else
        send_trimmed(reply, text);
}

static void send_filtered(void *context, struct slice text) {
    masker_feed(&((struct reply *)context)->masker, text, false, send_masked, context);
}

static const char *send_plain(struct reply *reply, struct slice text, bool is_last) {
    if (!reply->tool_filter) {
        masker_feed(&reply->masker, text, is_last, send_masked, reply);
        return NULL;
    }
    const char *problem =
        tool_filter_feed(reply->tool_filter, reply->listed_tools, text, is_last, send_filtered, reply);
    share_hold(reply->share, buffer_length(&reply->tool_filter->pending));
    if (is_last)
        masker_feed(&reply->masker, SLICE(""), true, send_masked, reply);
    return problem;
}

static const char *send_inflated(struct reply *reply, struct slice data, size_t *taken) {
    z_stream *inflater = reply->inflater;
    char plain[INFLATE_SIZE];
    inflater->next_in = (const Bytef *)data.data;
    inflater->avail_in = (uInt)data.length;
    /* A few bytes can inflate to any size, so back-pressure is obeyed within one piece of input. */
    do {
        inflater->next_out = (Bytef *)plain;
        inflater->avail_out = sizeof plain;
        reply->is_between_members &= inflater->avail_in == 0;
        int result = inflate(inflater, Z_SYNC_FLUSH);
        if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
            return "its compressed body is damaged";
        const char *problem =
            send_plain(reply, (struct slice){plain, sizeof plain - inflater->avail_out}, false);
        if (problem)
            return problem;
        if (result == Z_STREAM_END) {
            inflateReset(inflater);
            reply->is_between_members = true;
        }
    } while (inflater->avail_in ? !reply->client->operations->is_congested(reply->client)
                                : inflater->avail_out == 0);
    *taken = data.length - inflater->avail_in;
    return NULL;
}

const char *reply_send_data(struct reply *reply, struct slice data, size_t *taken) {
    *taken = data.length;
    if (reply->inflater)
        return send_inflated(reply, data, taken);
    if (reply->websocket)
        return websocket_feed(reply->websocket, &reply->masker, data, send_masked, reply);
    if (reply->envelopes) {
        const char *problem =
            envelopes_feed(reply->envelopes, &reply->masker, data, taken, send_masked, reply);
        share_hold(reply->share, buffer_length(&reply->envelopes->compressed));
        return problem;
    }
    if (is_trimmed(reply) && reply->masker.longest > reply->range->margin)
        return "a longer secret has come since its range was asked for";
    bool is_last = reply->bytes_left == data.length;
    reply->bytes_left -= reply->bytes_left ? data.length : 0;
    return send_plain(reply, data, is_last);
}

const char *reply_send_end(struct reply *reply, const struct fields *trailers) {
    if (reply->inflater && !reply->is_between_members)
        return "its compressed body ends early";
    if (reply->envelopes && reply->envelopes->prefix_length)
        return "its last gRPC message ends early";
    if (reply->websocket && (reply->websocket->is_in_payload || reply->websocket->is_in_message))
        return "its last WebSocket message ends early";
    if (is_trimmed(reply) && !byte_range_is_complete(reply->range, buffer_length(&reply->masker.held)))
        return "its body disagrees with its Content-Range";
    const char *problem = send_plain(reply, SLICE(""), true);
    if (problem)
        return problem;
    if (is_trimmed(reply))
        byte_range_end(reply->range, send_shown, reply);
    AUTO_ARENA struct arena arena = {0};
    struct field storage[FIELD_COUNT_LIMIT];
    struct fields covered = cover_fields(reply, trailers, storage, &arena);
    reply->client->operations->send_end(reply->client, &covered);
    return NULL;
}

void reply_free(struct reply *reply) {
    masker_free(&reply->masker);
    if (reply->inflater)
        inflateEnd(reply->inflater);
    free(reply->inflater);
    if (reply->envelopes)
        buffer_free(&reply->envelopes->compressed);
    free(reply->envelopes);
    if (reply->tool_filter)
        buffer_free(&reply->tool_filter->pending);
    free(reply->tool_filter);
    free(reply->websocket);
    free(reply->range);
    field_mask_free(reply->field_mask);
}
