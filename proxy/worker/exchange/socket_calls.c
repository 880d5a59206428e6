/* Calls on a WebSocket of the Responses API. Each of the client's messages is one, and under a budget it is
 * held until it has its reservation. An event names only its stream, so each stream gets one call at a time.
 */
#include "proxy/worker/exchange/refusal.h"
#include "proxy/worker/exchange/spending.h"
#include "proxy/worker/meter/client_frames.h"
#include "proxy/worker/meter/rewrite.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    CALL_LIMIT = 256 /* waiting and open */
};

struct socket_call {
    struct list link;
    struct buffer message; /* until it is sent */
    struct call_request request;
    struct claim claim;
    bool has_begun;
};

struct socket_calls {
    struct client_frames frames;
    struct list waiting; /* only the first has asked the keeper */
    struct list open;
    size_t count;
    size_t held;
    bool is_in_event;
    bool has_broken_call; /* its last events may still come */
    size_t unreserved;    /* with no budget: the calls that have begun, and not ended */
    /* The client hears this, and the socket closes, once the calls before it have ended. */
    enum reason refusal;
    struct error why;
};

static struct socket_call *call_of(struct list *link) {
    return link ? CONTAINER_OF(link, struct socket_call, link) : NULL;
}

static void end_call(struct exchange *exchange, struct socket_call *call, const struct tally *tally) {
    struct socket_calls *calls = exchange->spending->socket;
    claim_end(&call->claim, exchange->attempt.id, &exchange->url.origin.host, tally);
    calls->count--;
    calls->held -= buffer_length(&call->message);
    list_remove(&call->link);
    buffer_free(&call->message);
    free(call);
}

static void count_memory(struct exchange *exchange) {
    const struct socket_calls *calls = exchange->spending->socket;
    share_hold(&exchange->share, calls->held + calls->count * sizeof(struct socket_call) +
                                     buffer_length(&calls->frames.input) +
                                     buffer_length(&calls->frames.message));
}

/* The origin's events. */

static struct socket_call *find_open_call(const struct socket_calls *calls, const char *stream) {
    list_each (link, &calls->open)
        if (strcmp(call_of(link)->request.stream, stream) == 0)
            return call_of(link);
    return !stream[0] && list_first(&calls->open) == list_last(&calls->open)
               ? call_of(list_first(&calls->open))
               : NULL;
}

static void take_event(struct exchange *exchange, const struct tally *event) {
    struct socket_calls *calls = exchange->spending->socket;
    struct socket_call *call = find_open_call(calls, event->stream);
    if (!call)
        return;
    call->has_begun |= event->has_begun;
    if (event->has_ended && (call->has_begun || !calls->has_broken_call)) {
        end_call(exchange, call, event);
    } else if (event->has_error) {
        bool is_billed = call->has_begun || calls->has_broken_call;
        calls->has_broken_call |= call->has_begun;
        end_call(exchange, call, is_billed ? &(struct tally){0} : NULL);
    }
}

static void on_event_part(struct filter_chain *chain, bool is_last) {
    struct exchange *exchange = CONTAINER_OF(chain, struct exchange, reply.filters);
    struct spending *spending = exchange->spending;
    struct socket_calls *calls = spending->socket;
    struct tally *event = &spending->reading.tally;
    calls->is_in_event = !is_last;
    if (!is_last)
        return;
    reading_end(&spending->reading);
    if (!spending->has_budget && event->has_ended)
        spending_report(exchange, event);
    if (!spending->has_budget)
        calls->unreserved = spend_difference(calls->unreserved + event->has_begun, event->has_ended);
    else if (event->has_begun || event->has_ended || event->has_error)
        take_event(exchange, event);
    if (calls->refusal || ((event->has_ended || event->has_error) && list_first(&calls->waiting)))
        task_schedule(&exchange->task);
    *event = (struct tally){0};
}

void socket_calls_start(struct exchange *exchange) {
    exchange->spending->socket = memory_new(sizeof(struct socket_calls));
    exchange->reply.filters.options.on_message_part = on_event_part;
}

/* The client's messages. */

static void refuse_later(struct socket_calls *calls, enum reason reason, const char *why) {
    calls->refusal = reason;
    error_set(&calls->why, "%s", why ? why : "");
}

static void take_message(struct exchange *exchange) {
    struct spending *spending = exchange->spending;
    struct socket_calls *calls = spending->socket;
    struct socket_call *call = memory_new(sizeof *call);
    struct error error;
    call->message = calls->frames.message;
    calls->frames.message = (struct buffer){0};
    calls->held += buffer_length(&call->message);
    list_append(&calls->waiting, &call->link);
    if (++calls->count > CALL_LIMIT)
        refuse_later(calls, REASON_CONCURRENT, "256 calls on one WebSocket");
    else if (!call_request_read(&call->request, &spending->endpoint, &exchange->request.fields,
                                buffer_slice(&call->message), &error))
        refuse_later(calls, REASON_NOT_METERED, error.text);
    if (calls->refusal)
        end_call(exchange, call, NULL);
}

void socket_calls_take(struct exchange *exchange, struct slice data) {
    struct socket_calls *calls = exchange->spending->socket;
    struct slice control;
    buffer_append(&calls->frames.input, data);
    for (enum frame_news news; (news = client_frames_next(&calls->frames, &control));)
        if (news == FRAMES_HAVE_CONTROL) /* at once, since a peer that waits for a pong hangs up */
            exchange->origin->operations->send_data(exchange->origin, control);
        else if (calls->refusal)
            buffer_free(&calls->frames.message);
        else
            take_message(exchange);
    if (calls->frames.problem && !calls->refusal)
        refuse_later(calls, REASON_NOT_METERED, calls->frames.problem);
    task_schedule(&exchange->task);
    count_memory(exchange);
}

/* A server that ignored the names of streams would leave us to guess whose count is whose. */
static bool is_stream_free(const struct socket_calls *calls, const char *stream) {
    list_each (link, &calls->open) {
        const char *taken = call_of(link)->request.stream;
        if (!stream[0] || !taken[0] || strcmp(taken, stream) == 0)
            return false;
    }
    return true;
}

static void send_call(struct exchange *exchange, struct socket_call *call) {
    struct socket_calls *calls = exchange->spending->socket;
    AUTO_BUFFER struct buffer rewritten = {0};
    AUTO_BUFFER struct buffer frame = {0};
    bool is_changed = call_rewrite(&call->request, &exchange->spending->endpoint, call->claim.cap,
                                   buffer_slice(&call->message), &rewritten);
    frame_append(&frame, WEBSOCKET_TEXT, buffer_slice(is_changed ? &rewritten : &call->message), true);
    exchange->origin->operations->send_data(exchange->origin, buffer_slice(&frame));
    calls->held -= buffer_length(&call->message);
    buffer_free(&call->message);
    list_append(&calls->open, &call->link);
}

static void refuse_and_close(struct exchange *exchange) {
    const struct socket_calls *calls = exchange->spending->socket;
    const char *why = calls->why.text[0] ? calls->why.text : NULL;
    struct attempt attempt = exchange->attempt;
    AUTO_BUFFER struct buffer event = {0};
    AUTO_BUFFER struct buffer frames = {0};
    refusal_record(exchange->tenant, &attempt, calls->refusal, why);
    refusal_append_for_model(&event, true, attempt.id, calls->refusal, why);
    frame_append(&frames, WEBSOCKET_TEXT, buffer_slice(&event), false);
    frame_append(&frames, WEBSOCKET_CLOSE, SLICE("\x03\xf0"), false); /* 1008: against a policy */
    exchange->client->operations->send_data(exchange->client, buffer_slice(&frames));
    exchange->client->operations->send_end(exchange->client, &(struct fields){0});
    exchange_finish(exchange);
}

void socket_calls_advance(struct exchange *exchange) {
    struct socket_calls *calls = exchange->spending->socket;
    for (struct socket_call *call; !exchange->up.is_done && (call = call_of(list_first(&calls->waiting))) &&
                                   is_stream_free(calls, call->request.stream);) {
        if (!claim_has_asked(&call->claim)) {
            claim_describe(&call->claim, exchange->attempt.rule, exchange->tenant->name,
                           slice_of(call->request.model));
            claim_reserve(&call->claim, &call->request, &exchange->url.origin.host, &exchange->task);
        }
        if (!call->claim.is_answered)
            break;
        if (!call->claim.reason) {
            send_call(exchange, call);
            continue;
        }
        refuse_later(calls, call->claim.reason, call->claim.why);
        list_each (link, &calls->waiting)
            end_call(exchange, call_of(link), NULL);
        break;
    }
    if (calls->refusal && !calls->count && !calls->is_in_event && !exchange->down.is_done)
        refuse_and_close(exchange);
    else
        count_memory(exchange);
}

void socket_calls_ask_again(struct exchange *exchange) {
    struct socket_call *call = call_of(list_first(&exchange->spending->socket->waiting));
    if (!call)
        return;
    claim_end(&call->claim, "", &exchange->url.origin.host, NULL);
    task_schedule(&exchange->task);
}

void socket_calls_end(struct exchange *exchange) {
    struct socket_calls *calls = exchange->spending->socket;
    list_each (link, &calls->waiting)
        end_call(exchange, call_of(link), NULL);
    list_each (link, &calls->open)
        end_call(exchange, call_of(link), &(struct tally){0});
    for (size_t i = 0; i < MIN(calls->unreserved, CALL_LIMIT); i++)
        spending_report(exchange, &(struct tally){0});
    client_frames_free(&calls->frames);
    free(calls);
}
