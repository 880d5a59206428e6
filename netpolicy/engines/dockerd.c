#include "netpolicy/engines/dockerd.h"

#include "base/control.h"
#include "base/file.h"
#include "netpolicy/values/json_edit.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    TEXT_LIMIT = 4 * 1024 * 1024,
    ANSWER_PATIENCE_SECONDS = 20,
};

static struct slice read_or_nothing(struct arena *arena, const char *path) {
    AUTO_BUFFER struct buffer content = {0};
    struct error ignored; /* the daemon then counts as not running */
    size_t length = file_read(path, TEXT_LIMIT, &content, &ignored) ? buffer_length(&content) : 0;
    return (struct slice){arena_copy(arena, buffer_slice(&content).data, length), length};
}

struct dockerd dockerd_find(struct arena *arena, const char *folder) {
    struct dockerd daemon = {folder};
    uint64_t pid = 0;
    if (!folder ||
        !slice_to_number(slice_trim(read_or_nothing(arena, path_absolute(arena, folder, "docker.pid"))),
                         INT32_MAX, &pid))
        return daemon;
    /* A pid file outlasts a crash, and its number may be another program's by now. */
    const char *process = arena_format(arena, "/proc/%d", (pid_t)pid);
    if (!slice_equals(read_or_nothing(arena, path_absolute(arena, process, "comm")), SLICE("dockerd\n")))
        return daemon;
    daemon.pid = (pid_t)pid;
    for (struct slice rest = read_or_nothing(arena, path_absolute(arena, process, "cmdline")); rest.length;) {
        struct slice value = slice_take_until(&rest, 0);
        struct slice flag = slice_take_until(&value, '=');
        daemon.has_runtime_flag |= slice_equals(flag, SLICE("--add-runtime"));
        if (slice_equals(flag, SLICE("--default-runtime")))
            daemon.default_runtime = value.length ? value.data : rest.data;
        if (slice_equals(flag, SLICE("--config-file")))
            daemon.settings = path_absolute(arena, path_absolute(arena, process, "cwd"),
                                            value.length ? value.data : rest.data);
    }
    return daemon;
}

struct slice dockerd_runtimes(struct arena *arena, const struct dockerd *daemon) {
    static const char request[] = "GET /info HTTP/1.0\r\n\r\n";
    struct error ignored;
    struct sockaddr_un address;
    struct timeval patience = {ANSWER_PATIENCE_SECONDS};
    AUTO_CLOSE int api = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    AUTO_BUFFER struct buffer reply = {0};
    if (!control_address(path_absolute(arena, daemon->folder, "docker.sock"), &address, &ignored) ||
        api < 0 || setsockopt(api, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) < 0 ||
        connect(api, (const struct sockaddr *)&address, sizeof address) < 0 ||
        send(api, request, strlen(request), MSG_NOSIGNAL) < 0 || !descriptor_read(api, TEXT_LIMIT, &reply))
        return SLICE("");
    const char *body = strstr(buffer_string(&reply), "\r\n\r\n");
    return json_edit_get(json_edit_top(arena_format(arena, "%s", body ? body : ""), &ignored), "Runtimes");
}

bool dockerd_reload(const struct dockerd *daemon, struct error *error) {
    return kill(daemon->pid, SIGHUP) == 0 || fail(error, "cannot send SIGHUP to dockerd: %m");
}
