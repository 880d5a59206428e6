#include "netpolicy/images/engines.h"

#include "base/checksum.h"
#include "base/control.h"
#include "base/file.h"
#include "base/system.h"
#include "netpolicy/images/tool.h"

#include <stdlib.h>
#include <sys/socket.h>

enum {
    ANSWER_LIMIT = 4 << 20,
    ANSWER_LIMIT_SECONDS = 30,
};

static const char *stamp_of(struct arena *arena, struct slice answer) {
    char checksum[SHA256_SIZE];
    char *stamp = arena_new(arena, 2 * sizeof checksum + 1);
    checksum_compute(answer, sizeof checksum, checksum);
    hex_encode(stamp, checksum, sizeof checksum);
    return stamp;
}

const char *docker_host(void) {
    const char *host = getenv("DOCKER_HOST");
    return host && host[0] ? host : "unix:///var/run/docker.sock";
}

static bool ask_docker(const char *socket_path, const char *request, struct buffer *answer,
                       struct error *error) {
    struct sockaddr_un address;
    if (!control_address(socket_path, &address, error))
        return false;
    AUTO_CLOSE int daemon = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct timeval limit = {ANSWER_LIMIT_SECONDS};
    setsockopt(daemon, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(daemon, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    return (connect(daemon, (const struct sockaddr *)&address, sizeof address) == 0 &&
            send(daemon, request, strlen(request), MSG_NOSIGNAL) >= 0 &&
            descriptor_read(daemon, ANSWER_LIMIT, answer)) ||
           fail(error, "cannot ask Docker at %s: %m", socket_path);
}

/* skopeo would copy the whole image out of the daemon to answer this. */
bool docker_stamp(struct arena *arena, const char *name, const char **stamp, struct error *error) {
    AUTO_BUFFER struct buffer answer = {0};
    struct slice host = slice_of(docker_host());
    if (!slice_take_prefix(&host, SLICE("unix://")))
        return fail(error, "DOCKER_HOST is not a unix socket; use `docker save` and docker-archive:");
    if (!ask_docker(host.data, arena_format(arena, "GET /images/%s/json HTTP/1.0\r\n\r\n", name), &answer,
                    error))
        return false;
    const char *text = buffer_string(&answer);
    const char *status = strchrnul(text, ' ');
    const char *body = strstr(text, "\r\n\r\n");
    if (strncmp(status, " 404", 4) == 0)
        return fail(error, "Docker has no such image");
    if (strncmp(status, " 200", 4) != 0 || !body)
        return fail(error, "Docker answers: %.200s", body ? body + 4 : text);
    *stamp = stamp_of(arena, slice_of(body));
    return true;
}

bool podman_stamp(struct arena *arena, const char *reference, const char **stamp, struct error *error) {
    AUTO_BUFFER struct buffer manifest = {0};
    if (!tool_run(&(struct tool){TOOL_WORDS("skopeo", "inspect", "--raw", reference), .output = &manifest},
                  error))
        return false;
    *stamp = stamp_of(arena, buffer_slice(&manifest));
    return true;
}
