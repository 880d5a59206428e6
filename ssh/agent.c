#include "ssh/agent.h"

#include "base/control.h"
#include "base/system.h"
#include "ssh/wire.h"

#include <errno.h>
#include <poll.h>

enum {
    ANSWER_SIZE_LIMIT = 256 * 1024, /* OpenSSH's */
    LIST_PATIENCE_MS = 10 * SECONDS,
};

int ssh_agent_connect(const char *path, struct error *error) {
    struct sockaddr_un address;
    if (!control_address(path, &address, error))
        return -1;
    AUTO_CLOSE int agent = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connect(agent, (struct sockaddr *)&address, sizeof address) == 0)
        return descriptor_take(&agent);
    error_set(error, "cannot reach your ssh-agent at %s: %m", path);
    return -1;
}

static bool receive(struct pollfd watched[2], uint64_t deadline, size_t size, struct buffer *out) {
    buffer_clear(out);
    for (uint64_t now = 0; buffer_length(out) < size;) {
        if ((now = clock_now()) >= deadline ||
            (poll(watched, 2, (int)(deadline - now)) > 0 && watched[1].revents))
            return false;
        size_t missing = size - buffer_length(out);
        ssize_t count = recv(watched[0].fd, buffer_reserve(out, missing), missing, MSG_DONTWAIT);
        if (count == 0 || (count < 0 && errno != EAGAIN))
            return false;
        buffer_commit(out, count > 0 ? (size_t)count : 0);
    }
    return true;
}

bool ssh_agent_ask(int agent, struct slice message, struct buffer *answer, uint64_t limit_ms, int lifeline) {
    AUTO_BUFFER struct buffer framed = {0};
    struct pollfd watched[] = {{agent, POLLIN}, {lifeline, POLLIN}};
    uint64_t deadline = clock_now() + limit_ms;
    ssh_append_string(&framed, message);
    struct slice bytes = buffer_slice(&framed); /* far less than a socket's buffer holds */
    if (send(agent, bytes.data, bytes.length, MSG_DONTWAIT | MSG_NOSIGNAL) != (ssize_t)bytes.length ||
        !receive(watched, deadline, 4, answer))
        return false;
    uint64_t size = ssh_take_number(&(struct ssh_reader){buffer_slice(answer)}, 4);
    return size && size <= ANSWER_SIZE_LIMIT && receive(watched, deadline, size, answer);
}

bool ssh_agent_list(struct arena *arena, const char *path, struct slice *keys, struct error *error) {
    AUTO_BUFFER struct buffer answer = {0};
    AUTO_BUFFER struct buffer list = {0};
    AUTO_CLOSE int agent = ssh_agent_connect(path, error);
    if (agent < 0)
        return false;
    bool is_answered =
        ssh_agent_ask(agent, (struct slice){&(char){AGENT_LIST}, 1}, &answer, LIST_PATIENCE_MS, -1);
    struct ssh_reader reader = {buffer_slice(&answer)};
    if (!is_answered || ssh_take_number(&reader, 1) != AGENT_LISTED)
        return fail(error, "your ssh-agent at %s does not list its keys", path);
    for (uint64_t count = ssh_take_number(&reader, 4); count && ssh_has_more(&reader); count--) {
        ssh_append_string(&list, ssh_take_string(&reader));
        ssh_take_string(&reader); /* the comment */
    }
    *keys = (struct slice){arena_copy(arena, buffer_slice(&list).data, buffer_length(&list)),
                           buffer_length(&list)};
    return true;
}
