#include "base/control.h"

#include <errno.h>
#include <inttypes.h>
#include <stdalign.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    PATIENCE_SECONDS = 20
};

struct descriptor_space {
    alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(int) * CONTROL_DESCRIPTOR_LIMIT)];
};

static bool send_with(int socket, const struct control_message *message, int flags) {
    uint8_t header[] = {message->version ? message->version : CONTROL_VERSION, (uint8_t)message->type};
    uint32_t lengths[CONTROL_FIELD_LIMIT];
    struct iovec parts[1 + 2 * CONTROL_FIELD_LIMIT] = {{header, sizeof header}};
    size_t size = sizeof header + sizeof lengths;
    for (size_t i = 0; i < CONTROL_FIELD_LIMIT; i++) {
        lengths[i] = (uint32_t)message->fields[i].length;
        parts[1 + 2 * i] = (struct iovec){&lengths[i], sizeof lengths[i]};
        parts[2 + 2 * i] = (struct iovec){(void *)message->fields[i].data, lengths[i]};
        size += message->fields[i].length;
    }
    if (size > CONTROL_SIZE_LIMIT) {
        errno = EMSGSIZE;
        return false;
    }
    struct msghdr packet = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
    struct descriptor_space space = {0};
    if (message->descriptor_count) {
        size_t length = sizeof(int) * message->descriptor_count;
        struct cmsghdr *rights = (void *)space.bytes;
        *rights =
            (struct cmsghdr){.cmsg_len = CMSG_LEN(length), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(rights), message->descriptors, length);
        packet.msg_control = rights;
        packet.msg_controllen = CMSG_SPACE(length);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &packet, MSG_NOSIGNAL | flags)) >= 0;
}

bool control_send(int socket, const struct control_message *message) {
    return send_with(socket, message, 0);
}

bool control_send_now(int socket, const struct control_message *message) {
    return send_with(socket, message, MSG_DONTWAIT);
}

static bool decode(struct slice bytes, struct control_message *message) {
    if (bytes.length < 2 || !bytes.data[0])
        return false;
    message->type = (unsigned char)bytes.data[1];
    if (bytes.data[0] != CONTROL_VERSION) {
        message->version = (uint8_t)bytes.data[0];
        message->type = message->type == CONTROL_HELLO ? CONTROL_HELLO : CONTROL_FOREIGN;
        return true;
    }
    bytes = slice_skip(bytes, 2);
    for (size_t i = 0; i < CONTROL_FIELD_LIMIT; i++) {
        uint32_t length = 0;
        if (bytes.length < sizeof length)
            return false;
        memcpy(&length, bytes.data, sizeof length);
        bytes = slice_skip(bytes, sizeof length);
        if (length > bytes.length)
            return false;
        message->fields[i] = slice_first(bytes, length);
        bytes = slice_skip(bytes, length);
    }
    return bytes.length == 0;
}

static void take_descriptors(struct msghdr *packet, struct control_message *message) {
    const struct cmsghdr *rights = CMSG_FIRSTHDR(packet);
    if (!rights || rights->cmsg_level != SOL_SOCKET || rights->cmsg_type != SCM_RIGHTS)
        return;
    message->descriptor_count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    memcpy(message->descriptors, CMSG_DATA(rights), message->descriptor_count * sizeof(int));
}

bool control_receive(int socket, struct buffer *storage, struct control_message *message) {
    *message = (struct control_message){0};
    buffer_clear(storage);
    struct iovec data = {buffer_reserve(storage, CONTROL_SIZE_LIMIT), CONTROL_SIZE_LIMIT};
    struct descriptor_space space;
    /* This is CMSG_LEN because the padding of CMSG_SPACE would admit one descriptor too many. */
    struct msghdr packet = {.msg_iov = &data,
                            .msg_iovlen = 1,
                            .msg_control = space.bytes,
                            .msg_controllen = CMSG_LEN(sizeof message->descriptors)};
    ssize_t count = TEMP_FAILURE_RETRY(recvmsg(socket, &packet, MSG_CMSG_CLOEXEC));
    if (count < 0)
        return false;
    buffer_commit(storage, (size_t)count);
    take_descriptors(&packet, message);
    if (packet.msg_flags & MSG_CTRUNC)
        control_close_descriptors(message);
    if (!(packet.msg_flags & MSG_TRUNC) && decode(buffer_slice(storage), message))
        return true;
    control_close_descriptors(message);
    errno = count ? EPROTO : ECONNRESET;
    return false;
}

void control_close_descriptors(struct control_message *message) {
    while (message->descriptor_count)
        descriptor_close(&message->descriptors[--message->descriptor_count]);
}

bool control_tell(int socket, const char *peer, const struct control_message *message, struct error *error) {
    /* A peer that has hung up may have sent its reason first, which the next control_hear() reports. */
    return control_send(socket, message) || errno == EPIPE || errno == ECONNRESET ||
           fail(error, "cannot write to %s: %m", peer);
}

void control_explain_mismatch(struct error *error, unsigned proxy_version, unsigned client_version) {
    if (proxy_version < client_version)
        error_set(error,
                  "the running proxy is of an older release than this program (control protocol %u, not %u); "
                  "stop it, and start it from the newer release",
                  proxy_version, client_version);
    else
        error_set(error,
                  "this program is of an older release than the running proxy (control protocol %u, not %u); "
                  "run it again from the newer release, or for a network run `netpolicy apply`",
                  client_version, proxy_version);
}

static bool check_answer(struct control_message *message, struct error *error) {
    if (message->type != CONTROL_FAILED && !message->version)
        return true;
    control_close_descriptors(message);
    if (message->version)
        control_explain_mismatch(error, message->version, CONTROL_VERSION);
    else
        error_set(error, "%.*s", SLICE_ARGS(message->fields[0]));
    errno = EPROTO;
    return false;
}

bool control_hear(int socket, const char *peer, struct buffer *storage, struct control_message *message,
                  struct error *error) {
    /* When a peer hangs up with our message unread, the kernel reports ECONNRESET once, and only then
     * delivers the messages that the peer had sent. */
    if (control_receive(socket, storage, message) ||
        (errno == ECONNRESET && control_receive(socket, storage, message)))
        return check_answer(message, error);
    if (errno == ECONNRESET)
        return fail(error, "%s ended unexpectedly", peer);
    if (errno == EAGAIN)
        return fail(error, "%s did not answer within %d s", peer, PATIENCE_SECONDS);
    return fail(error, "cannot read from %s: %m", peer);
}

bool control_ask(int socket, const char *peer, const struct control_message *request, struct error *error) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message answer;
    if (!control_tell(socket, peer, request, error) || !control_hear(socket, peer, &storage, &answer, error))
        return false;
    control_close_descriptors(&answer);
    return answer.type == CONTROL_DONE || fail(error, "%s gave an unexpected answer", peer);
}

void control_tell_failure(int socket, const struct error *error) {
    if (!control_send(socket, &(struct control_message){CONTROL_FAILED, {slice_of(error->text)}}))
        log_line("%s", error->text);
}

bool control_address(const char *path, struct sockaddr_un *address, struct error *error) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    return slice_to_string(slice_of(path), address->sun_path, sizeof address->sun_path) ||
           fail(error, "the socket path %s is longer than the kernel's limit of %zu bytes", path,
                sizeof address->sun_path - 1);
}

static void limit_waiting(int socket) {
    struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
}

int control_connect_to(const struct sockaddr_un *address, socklen_t length) {
    AUTO_CLOSE int descriptor = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return -1;
    limit_waiting(descriptor);
    if (connect(descriptor, (const struct sockaddr *)address, length) < 0)
        return -1;
    /* A failure is ignored here, since the caller's next message meets it too and reports it. */
    control_send(descriptor, &(struct control_message){CONTROL_HELLO, .version = 1});
    return descriptor_take(&descriptor);
}

int control_connect(const char *path, struct error *error) {
    struct sockaddr_un address;
    if (!control_address(path, &address, error)) {
        errno = ENAMETOOLONG;
        return -1;
    }
    int descriptor = control_connect_to(&address, sizeof address);
    if (descriptor >= 0)
        return descriptor;
    error_set(error, "cannot reach the proxy at %s: %m%s", path,
              errno == ENOENT || errno == ECONNREFUSED ? " (is `credproxy serve` running?)" : "");
    return -1;
}

bool control_pair(int sockets[2], struct error *error) {
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) < 0)
        return fail(error, "cannot make a socket pair: %m");
    limit_waiting(sockets[0]);
    limit_waiting(sockets[1]);
    return true;
}

struct slice control_format_number(struct control_number *storage, uint64_t number) {
    snprintf(storage->digits, sizeof storage->digits, "%" PRIu64, number);
    return slice_of(storage->digits);
}
