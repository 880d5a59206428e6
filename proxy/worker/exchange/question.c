#include "proxy/worker/exchange/question.h"

#include "conf/model/ssh_target.h"
#include "proxy/common/token.h"
#include "proxy/worker/exchange/forward.h"
#include "proxy/worker/exchange/state.h"

enum {
    SUMMARY_URL_LIMIT = 200,
    TARGET_SHOWN_LIMIT = 1500, /* for the path, and again for the query */
    FIELD_SHOWN_LIMIT = 200,
    FIELDS_SHOWN_LIMIT = 1500,
    BODY_SHOWN_LIMIT = 2000,
};

static void describe_rule(const struct rule *rule, struct buffer *out) {
    if (rule->asks == ASK_UNLISTED) {
        buffer_append(out, SLICE("rule: none allows it, so it gets no secret\n"));
        return;
    }
    buffer_append(out, SLICE("rule: "));
    quote_word(out, slice_of(rule->url), SUMMARY_URL_LIMIT);
    buffer_append(out, rule->credential ? SLICE(", with the secret ") : SLICE(", with no secret"));
    if (rule->credential)
        quote_word(out, slice_of(rule->credential->secret->name), ACTION_NAME_LIMIT);
    if (rule->certificate) {
        buffer_append(out, SLICE(", and the client certificate "));
        quote_word(out, slice_of(rule->certificate->secret->name), ACTION_NAME_LIMIT);
    }
    buffer_append_byte(out, '\n');
}

struct digest question_terms(const struct rule *rule) {
    AUTO_BUFFER struct buffer terms = {0};
    describe_rule(rule, &terms);
    buffer_append(&terms, slice_of(rule->body ? rule->body->text : ""));
    return digest_of(buffer_slice(&terms));
}

static void describe_place(const struct url *url, size_t path_limit, struct buffer *out) {
    origin_append(&url->origin, out);
    quote_word(out, url->path, path_limit);
}

static void summarize(const struct exchange *exchange, struct buffer *out) {
    const struct actions *actions = exchange->inspection ? &exchange->inspection->actions : NULL;
    if (actions && buffer_length(&actions->headline)) {
        buffer_append(out, buffer_slice(&actions->headline));
        if (actions->count > 1)
            buffer_append_format(out, ", and %zu more,", actions->count - 1);
        buffer_append(out, SLICE(" at "));
    } else if (exchange->kind == EXCHANGE_TUNNEL) {
        buffer_append(out, SLICE("connect to "));
    } else if (exchange->request.upgrade) {
        buffer_append(out, SLICE("open a WebSocket to "));
    } else {
        buffer_append_format(out, "%.*s ", SLICE_ARGS(exchange->request.method));
    }
    describe_place(&exchange->url, SUMMARY_URL_LIMIT, out);
}

static void describe_actions(const struct actions *actions, struct buffer *out) {
    buffer_append(out, buffer_slice(&actions->asked));
    if (buffer_length(&actions->others))
        buffer_append(out, SLICE("and in the same request:\n"));
    buffer_append(out, buffer_slice(&actions->others));
    if (actions->left_out)
        buffer_append_format(out, "[CUT: %zu more actions are not shown]\n", actions->left_out);
}

static void describe_target(const struct exchange *exchange, struct buffer *out) {
    buffer_append_format(out, "request: %.*s ", SLICE_ARGS(exchange->request.method));
    describe_place(&exchange->url, TARGET_SHOWN_LIMIT, out);
    AUTO_BUFFER struct buffer sent = {0};
    struct slice query = exchange->url.query;
    for (struct query_item item; query_next(&query, &item);)
        if (!exchange->reply.base || !token_is_in(item.value)) /* a token for this proxy is not sent on */
            buffer_append(&sent, item.whole);
    quote_word(out, buffer_slice(&sent), TARGET_SHOWN_LIMIT);
    buffer_append_byte(out, '\n');
}

/* A question may be passed to a chat, so it has only the size of a client's own credential. */
static void describe_fields(const struct exchange *exchange, struct buffer *out) {
    size_t start = buffer_length(out);
    size_t left_out = 0;
    vector_each (field, &exchange->request.fields) {
        if (forward_drops_field(field, exchange->attempt.rule->credential))
            continue;
        if (buffer_length(out) - start > FIELDS_SHOWN_LIMIT) {
            left_out++;
            continue;
        }
        buffer_append(out, buffer_length(out) == start ? SLICE("headers: ") : SLICE(", "));
        quote_word(out, field->name, FIELD_SHOWN_LIMIT);
        buffer_append_byte(out, ' ');
        if (field->kind == FIELD_CREDENTIAL)
            buffer_append_format(out, "[the client's own credential, of %zu bytes]", field->value.length);
        else
            quote_text(out, field->value, FIELD_SHOWN_LIMIT);
    }
    if (left_out)
        buffer_append_format(out, " [CUT: %zu more headers are not shown]", left_out);
    if (buffer_length(out) > start)
        buffer_append_byte(out, '\n');
}

static bool do_actions_say_all(const struct exchange *exchange) {
    return exchange->inspection && exchange->inspection->actions.says_all;
}

static void describe_body(const struct exchange *exchange, struct digest digest, struct buffer *out) {
    struct slice body = buffer_slice(&exchange->upload.start);
    if (exchange->kind == EXCHANGE_TUNNEL || exchange->request.upgrade) {
        buffer_append(out, SLICE("content: whatever it sends once it is connected, which is not shown\n"));
    } else if (!exchange->upload.has_ended) {
        buffer_append(out, do_actions_say_all(exchange)
                               ? SLICE("body: a pack of more than 4 MiB\n")
                               : SLICE("body: a stream, or more than 32 MiB, which is not shown\n"));
    } else if (body.length) {
        buffer_append_format(out, "body: %zu byte%s, SHA-256 %s\n", body.length, body.length == 1 ? "" : "s",
                             digest_as_text(digest).hex);
        if (do_actions_say_all(exchange))
            return;
        struct slice json = json_slice_check(body, JSON_LONE_SURROGATES);
        buffer_append(out, SLICE("    "));
        if (json.length)
            quote_json(out, json, BODY_SHOWN_LIMIT);
        else
            quote_text(out, body, BODY_SHOWN_LIMIT);
        buffer_append_byte(out, '\n');
    }
}

static void append_part(struct buffer *all, struct slice part) {
    buffer_append(all, SLICE_OF_STRUCT(part.length));
    buffer_append(all, part);
}

/* It covers what the lines leave out, too. A request that has more to send is like no other. */
static struct digest identify(const struct exchange *exchange, struct digest body, struct slice lines) {
    AUTO_BUFFER struct buffer all = {0};
    if (!exchange->upload.has_ended || exchange->request.upgrade)
        random_fill(body.bytes, sizeof body.bytes);
    append_part(&all, SLICE_OF_STRUCT(body));
    append_part(&all, lines);
    append_part(&all, exchange->url.path);
    append_part(&all, exchange->url.query);
    vector_each (field, &exchange->request.fields) {
        append_part(&all, field->name);
        append_part(&all, field->value);
    }
    return digest_of(buffer_slice(&all));
}

/* A rule that asks does so about each request, since even a GET may act with its secret. */
static bool only_reads(const struct exchange *exchange) {
    struct slice method = exchange->request.method;
    return (slice_equals(method, SLICE("GET")) || slice_equals(method, SLICE("HEAD"))) &&
           !exchange->request.has_body && exchange->attempt.rule->asks == ASK_UNLISTED;
}

void question_compose(struct question *question, const struct exchange *exchange) {
    struct held_request *request = &question->request;
    struct digest body = digest_of(buffer_slice(&exchange->upload.start));
    summarize(exchange, &question->summary);
    if (exchange->inspection)
        describe_actions(&exchange->inspection->actions, &question->lines);
    describe_rule(exchange->attempt.rule, &question->lines);
    if (exchange->url.origin.port == SSH_PORT && exchange->attempt.rule->asks == ASK_UNLISTED)
        buffer_append(&question->lines, SLICE(SSH_ADVICE "\n"));
    if (exchange->kind == EXCHANGE_REQUEST)
        describe_target(exchange, &question->lines);
    describe_fields(exchange, &question->lines);
    describe_body(exchange, body, &question->lines);

    origin_append(&exchange->url.origin, &question->url);
    buffer_append_percent_encoded(&question->url, slice_first(exchange->url.path, HELD_URL_LIMIT),
                                  URL_PUNCTUATION);
    request->has_cut_url = exchange->url.path.length > HELD_URL_LIMIT;
    request->digest = identify(exchange, body, buffer_slice(&question->lines));
    request->only_reads = only_reads(exchange);
    request->is_unlisted = exchange->attempt.rule->asks == ASK_UNLISTED;
    request->has_unseen_body =
        exchange->kind == EXCHANGE_REQUEST && !exchange->upload.has_ended && !do_actions_say_all(exchange);
    slice_to_string(slice_of(exchange->tenant->name), request->tenant, sizeof request->tenant);
    slice_to_string(exchange->request.method, request->method, sizeof request->method);
}

void question_free(struct question *question) {
    buffer_free(&question->url);
    buffer_free(&question->summary);
    buffer_free(&question->lines);
}
