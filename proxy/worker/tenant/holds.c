#include "proxy/worker/tenant/holds.h"

#include <stdlib.h>

enum {
    HOLD_LIMIT = 64, /* for a tenant in one loop */
    HOLD_MS = 500,
    TICKET_DIGITS = 16,
};

struct hold {
    struct list link;
    struct tenant *tenant;
    char ticket[TICKET_DIGITS + 1];
    struct deadline deadline;
    struct connection_pause pause;
    bool awaits_answer;
    int dns_socket; /* -1 unless there is an `answer` */
    struct datagram answer;
};

static struct hold *hold_of(struct list *link) {
    return CONTAINER_OF(link, struct hold, link);
}

static void release(struct hold *hold) {
    connection_resume_output(&hold->pause);
    if (hold->dns_socket >= 0)
        datagram_reply(hold->dns_socket, &hold->answer);
    deadline_cancel(&hold->deadline);
    list_remove(&hold->link);
    hold->tenant->hold_count--;
    tenant_release(hold->tenant);
    free(hold);
}

static void on_deadline(struct deadline *deadline) {
    release(CONTAINER_OF(deadline, struct hold, deadline));
}

static struct hold *add(struct tenant *tenant, const char *protocol, uint16_t port, struct buffer *client) {
    buffer_append_format(client, "%s %u", protocol, port);
    if (tenant->hold_count == HOLD_LIMIT)
        return NULL;
    struct hold *hold = memory_new(sizeof *hold);
    hold->tenant = tenant_hold(tenant);
    hold->dns_socket = -1;
    hold->deadline.expire = on_deadline;
    deadline_set(&hold->deadline, HOLD_MS);
    random_hex(hold->ticket, TICKET_DIGITS);
    buffer_append_format(client, " %s", hold->ticket);
    list_append(&tenant->holds, &hold->link);
    tenant->hold_count++;
    return hold;
}

void holds_add_connection(struct tenant *tenant, struct connection *connection, struct buffer *client) {
    struct hold *hold = add(tenant, "tcp", connection_peer_port(connection), client);
    if (hold)
        connection_pause_output(connection, &hold->pause);
}

void holds_add_query(struct tenant *tenant, const struct datagram *query, struct buffer *client) {
    struct hold *hold = add(tenant, "udp", endpoint_from_socket(&query->peer.any).port, client);
    if (hold)
        hold->awaits_answer = true;
}

bool holds_take_answer(struct tenant *tenant, int socket, const struct datagram *answer) {
    struct list *newest = list_last(&tenant->holds);
    if (!newest || !hold_of(newest)->awaits_answer)
        return false;
    struct hold *hold = hold_of(newest);
    hold->awaits_answer = false;
    hold->dns_socket = socket;
    hold->answer = *answer;
    return true;
}

void holds_release(struct slice sandbox, struct slice ticket) {
    struct tenant *tenant = tenants_find_sandbox(sandbox);
    if (!tenant)
        return;
    list_each (link, &tenant->holds)
        if (slice_equals(ticket, slice_of(hold_of(link)->ticket)))
            release(hold_of(link));
}

void holds_release_all(struct tenant *tenant) {
    list_each (link, &tenant->holds)
        release(hold_of(link));
}
