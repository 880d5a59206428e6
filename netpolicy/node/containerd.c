#include "netpolicy/node/containerd.h"

#include "base/control.h"
#include "base/process.h"
#include "base/system.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    RESTART_CHECK_MS = 100,
    ANSWER_LIMIT_SECONDS = 10,
    FRAME_COUNT_LIMIT = 32,
    /* RFC 9113, sections 4 and 6 */
    FRAME_HEAD_SIZE = 9,
    FRAME_SIZE_LIMIT = 16384,
    FRAME_DATA = 0,
    FRAME_HEADERS = 1,
    FRAME_SETTINGS = 4,
    FLAG_END_STREAM = 1,
    FLAG_END_HEADERS = 4,
};

static int connect_to(const char *path, struct error *error) {
    struct sockaddr_un address;
    AUTO_CLOSE int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (!control_address(path, &address, error))
        return -1;
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ANSWER_LIMIT_SECONDS},
               sizeof(struct timeval));
    if (connect(connection, (struct sockaddr *)&address, sizeof address) == 0)
        return descriptor_take(&connection);
    error_set(error, "cannot reach containerd at %s: %m; see the value containerd.socket", path);
    return -1;
}

static void append_frame(struct buffer *out, char type, char flags, char stream, struct slice short_payload) {
    const char head[FRAME_HEAD_SIZE] = {0, 0, (char)short_payload.length, type, flags, 0, 0, 0, stream};
    buffer_append(out, (struct slice){head, sizeof head});
    buffer_append(out, short_payload);
}

/* The gRPC call Version, with an empty message and each field a plain literal (RFC 7541, 6.2.2). */
static bool ask_for_version(int connection) {
    static const char *const fields[][2] = {{":method", "POST"},
                                            {":scheme", "http"},
                                            {":authority", "localhost"},
                                            {":path", "/runtime.v1.RuntimeService/Version"},
                                            {"content-type", "application/grpc"}};
    AUTO_BUFFER struct buffer headers = {0};
    AUTO_BUFFER struct buffer call = {0};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        buffer_append_format(&headers, "%c%c%s%c%s", 0, (int)strlen(fields[i][0]), fields[i][0],
                             (int)strlen(fields[i][1]), fields[i][1]);
    buffer_append(&call, SLICE("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"));
    append_frame(&call, FRAME_SETTINGS, 0, 0, SLICE(""));
    append_frame(&call, FRAME_HEADERS, FLAG_END_HEADERS, 1, buffer_slice(&headers));
    append_frame(&call, FRAME_DATA, FLAG_END_STREAM, 1, SLICE("\0\0\0\0\0"));
    struct slice text = buffer_slice(&call);
    return send(connection, text.data, text.length, MSG_NOSIGNAL) == (ssize_t)text.length;
}

/* An error has only headers. */
static bool is_answered_with_data(int connection) {
    uint8_t head[FRAME_HEAD_SIZE];
    char payload[FRAME_SIZE_LIMIT];
    for (int i = 0; i < FRAME_COUNT_LIMIT && recv(connection, head, sizeof head, MSG_WAITALL) == sizeof head;
         i++) {
        size_t length = (size_t)head[0] << 16 | (size_t)head[1] << 8 | head[2];
        if (head[3] == FRAME_DATA || (head[3] == FRAME_HEADERS && (head[4] & FLAG_END_STREAM)))
            return head[3] == FRAME_DATA;
        if (length > sizeof payload ||
            (length && recv(connection, payload, length, MSG_WAITALL) != (ssize_t)length))
            break;
    }
    return false;
}

bool containerd_check(const char *socket, struct error *error) {
    AUTO_CLOSE int connection = connect_to(socket, error);
    return connection >= 0 && ((ask_for_version(connection) && is_answered_with_data(connection)) ||
                               fail(error, "the containerd at %s serves no pods; its log says why", socket));
}

static bool stop(const char *socket, uint64_t limit_ms, struct error *error) {
    AUTO_CLOSE int connection = connect_to(socket, error);
    struct ucred peer = {0};
    if (connection < 0)
        return true;
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    descriptor_close(&connection);
    if (peer.pid <= 1)
        return fail(error, "cannot tell which process serves %s", socket);
    AUTO_CLOSE int process = process_open(peer.pid);
    if (process < 0 || !process_signal(process, SIGTERM))
        return fail(error, "cannot stop containerd: %m");
    return process_await_end(process, (int)limit_ms) || fail(error, "containerd did not stop");
}

bool containerd_restart(const char *socket, uint64_t limit_ms, struct error *error) {
    log_line("restarting containerd");
    if (!stop(socket, limit_ms, error))
        return false;
    for (uint64_t deadline = clock_now() + limit_ms; !containerd_check(socket, error);) {
        if (clock_now() > deadline)
            return fail_within(error, "containerd did not come back");
        poll(NULL, 0, RESTART_CHECK_MS);
    }
    return true;
}
