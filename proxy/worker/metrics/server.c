#include "proxy/worker/metrics/server.h"

#include "proxy/common/event/acceptor.h"
#include "proxy/common/http/http1_head.h"
#include "proxy/worker/context/counters.h"
#include "proxy/worker/context/shutdown.h"
#include "proxy/worker/io/connection.h"
#include "proxy/worker/metrics/exposition.h"

#include <stdlib.h>

enum {
    VISITOR_LIMIT = 32,
    TIMEOUT_MS = 10 * SECONDS,
};

struct visitor {
    struct list link;
    struct connection *connection;
    size_t scanned;
};

static _Thread_local struct acceptor *acceptor;
static _Thread_local struct list visitors;
static _Thread_local size_t visitor_count;

static void visitor_free(struct visitor *visitor, enum closing how) {
    connection_close(visitor->connection, how);
    list_remove(&visitor->link);
    visitor_count--;
    free(visitor);
}

static unsigned make_page(struct slice path, struct buffer *body) {
    if (slice_equals(path, SLICE("/metrics"))) {
        exposition_write(body);
        return 200;
    }
    if (!slice_equals(path, SLICE("/health"))) {
        buffer_append(body, SLICE("There are /metrics and /health.\n"));
        return 404;
    }
    const char *problem = counter_sum(COUNTER_AUDIT_FAILING) ? "the audit log cannot be written\n" : NULL;
    problem = shutdown_is_announced() ? "stopping\n" : problem;
    buffer_append(body, slice_of(problem ? problem : "ok\n"));
    return problem ? 503 : 200;
}

static void on_ready(void *context) {
    struct visitor *visitor = context;
    struct connection *connection = visitor->connection;
    struct slice text = slice_first(buffer_slice(&connection->input), HEAD_SIZE_LIMIT);
    size_t size = http1_measure_head(text, &visitor->scanned);
    if (!size && connection->input_state == INPUT_OPEN && !connection->is_timed_out &&
        text.length < HEAD_SIZE_LIMIT)
        return;
    struct http1_head head;
    AUTO_BUFFER struct buffer body = {0};
    unsigned status = size && !http1_parse_request(slice_first(text, size), &head)
                          ? make_page(slice_take_until(&head.message.target, '?'), &body)
                          : 400;
    buffer_append_format(
        connection_output(connection),
        "HTTP/1.1 %u %.*s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\nContent-Length: "
        "%zu\r\nConnection: close\r\n\r\n%s",
        status, SLICE_ARGS(status_phrase(status)), buffer_length(&body),
        status != 400 && slice_equals(head.message.method, SLICE("HEAD")) ? "" : buffer_string(&body));
    visitor_free(visitor, CLOSING_GRACEFULLY);
}

static void on_accepted(void *unused, int socket) {
    if (visitor_count == VISITOR_LIMIT)
        visitor_free(CONTAINER_OF(list_first(&visitors), struct visitor, link), CLOSING_NOW);
    struct visitor *visitor = memory_new(sizeof *visitor);
    visitor->connection = connection_new(socket, on_ready, visitor);
    connection_set_timeout(visitor->connection, TIMEOUT_MS);
    list_append(&visitors, &visitor->link);
    visitor_count++;
}

void metrics_server_start(int socket) {
    acceptor = acceptor_new(loop_base(), socket, on_accepted, NULL);
}

void metrics_server_stop_accepting(void) {
    acceptor_free(acceptor);
    acceptor = NULL;
}

bool metrics_server_has_visitor(void) {
    return visitor_count > 0;
}

void metrics_server_stop(void) {
    metrics_server_stop_accepting();
    list_each (link, &visitors)
        visitor_free(CONTAINER_OF(link, struct visitor, link), CLOSING_NOW);
}
