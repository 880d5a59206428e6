#include "netpolicy/network/attachment.h"

#include "base/datagram.h"
#include "base/sandbox_network.h"
#include "base/system.h"

#include <errno.h>
#include <unistd.h>

enum {
    RETRY_MS = 100,
    REFUSED_RETRY_MS = 1 * SECONDS,
    PASSING_REFUSALS = 10, /* a proxy that has just started may lack a network for a moment */
    DNS_FLAG_ANSWER = 0x80,
    DNS_SERVER_FAILURE = 2,
};

static bool tell_budget(const struct attachment *attachment, struct error *error) {
    struct control_number tokens;
    struct control_number usd;
    struct control_message budget = {CONTROL_BUDGET,
                                     {control_format_number(&tokens, attachment->budget.tokens),
                                      control_format_number(&usd, attachment->budget.usd)}};
    return attachment->greeting != CONTROL_ATTACH_SANDBOX || !spend_is_any(attachment->budget) ||
           control_tell(attachment->proxy, "the proxy", &budget, error);
}

bool container_introduce(int proxy, const struct container_names *names, struct error *error) {
    struct control_message message = {CONTROL_CONTAINER, {slice_of(names->name), slice_of(names->namespace)}};
    return !names->name || control_tell(proxy, "the proxy", &message, error);
}

bool attachment_greet(struct attachment *attachment, struct error *error) {
    struct control_message greeting = {.type = attachment->greeting,
                                       .fields = {slice_of(attachment->name), slice_of(attachment->profile)},
                                       .descriptors = {attachment->listeners.tcp, attachment->listeners.udp},
                                       .descriptor_count = attachment->greeting == CONTROL_WATCH ? 0 : 2};
    if (attachment->peer_channel)
        greeting.descriptors[greeting.descriptor_count++] = *attachment->peer_channel;
    return tell_budget(attachment, error) &&
           container_introduce(attachment->proxy, &attachment->container, error) &&
           control_tell(attachment->proxy, "the proxy", &greeting, error);
}

static bool hear(struct attachment *attachment, enum control_type *type, struct error *error) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message message;
    if (!control_hear(attachment->proxy, "the proxy", &storage, &message, error))
        return false;
    control_close_descriptors(&message);
    if (message.type != CONTROL_DONE && attachment->on_note)
        attachment->on_note(attachment->context, &message);
    *type = message.type;
    return true;
}

bool attachment_await_answer(struct attachment *attachment, struct error *error) {
    for (enum control_type type = CONTROL_REFUSED; type != CONTROL_DONE;)
        if (!hear(attachment, &type, error))
            return false;
    return true;
}

static int retry_delay(const struct attachment *attachment) {
    return attachment->refusals < PASSING_REFUSALS ? RETRY_MS : REFUSED_RETRY_MS;
}

bool attachment_attach(struct attachment *attachment, struct error *error) {
    attachment->proxy = attachment->connect(attachment->path, error);
    if (attachment->proxy >= 0 && attachment_greet(attachment, error) &&
        attachment_await_answer(attachment, error)) {
        attachment->refusals = 0;
        return true;
    }
    if (attachment->proxy >= 0 && errno == EPROTO && ++attachment->refusals == PASSING_REFUSALS)
        log_line("the sandbox has no network, since the proxy refuses it: %s", error->text);
    descriptor_close(&attachment->proxy);
    attachment->next_attempt = clock_now() + (uint64_t)retry_delay(attachment);
    return false;
}

int attachment_prepare(const struct attachment *attachment, struct pollfd watched[ATTACHMENT_POLL_COUNT]) {
    bool is_away = attachment->proxy < 0;
    watched[0] = (struct pollfd){is_away ? attachment->listeners.tcp : attachment->proxy, POLLIN};
    watched[1] = (struct pollfd){is_away ? attachment->listeners.udp : -1, POLLIN};
    return is_away && attachment->path ? retry_delay(attachment) : -1;
}

static void reset_connection(int listener) {
    AUTO_CLOSE int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (client >= 0)
        socket_reset_on_close(client, true);
}

/* Answers SERVFAIL. The query with two header bytes changed is a valid answer, so no parser is needed. */
static void fail_query(int listener) {
    struct datagram query;
    if (!datagram_receive(listener, &query) || query.length < DNS_HEADER_SIZE ||
        (query.bytes[2] & DNS_FLAG_ANSWER))
        return;
    query.bytes[2] |= DNS_FLAG_ANSWER;
    query.bytes[3] = DNS_SERVER_FAILURE;
    datagram_reply(listener, &query);
}

void attachment_handle(struct attachment *attachment, const struct pollfd watched[ATTACHMENT_POLL_COUNT]) {
    struct error ignored; /* a proxy that is away is normal, and is tried again */
    if (attachment->proxy >= 0) {
        enum control_type type = CONTROL_DONE;
        if (watched[0].revents && !hear(attachment, &type, &ignored))
            descriptor_close(&attachment->proxy);
        return;
    }
    /* A waiting client is worth an attempt of its own: the proxy may have come back a moment ago. */
    bool is_due = watched[0].revents || watched[1].revents || clock_now() >= attachment->next_attempt;
    if (attachment->path && is_due && attachment_attach(attachment, &ignored))
        return;
    if (watched[0].revents)
        reset_connection(attachment->listeners.tcp);
    if (watched[1].revents)
        fail_query(attachment->listeners.udp);
}
