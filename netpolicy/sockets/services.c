#include "netpolicy/sockets/services.h"

#include "base/file.h"
#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    PEER_PIDFD = 77, /* SO_PEERPIDFD, of Linux 6.5 */
    ANSWER_PATIENCE_MS = 250,
};

enum {
    SSH_AGENT /* its row */
};

/* The patterns have spaces between them. One that does not start with / matches the end of a path, and one
 * that ends in a whole * matches all below that folder. */
static const struct service {
    const char *what;
    const char *instead;
    const char *paths;
    const char *programs;  /* as in /proc/PID/comm, which has 15 bytes */
    struct slice question; /* and a part of its answer, by which the service is known */
    struct slice answer;
} services[] = {
    [SSH_AGENT] = {"an ssh-agent, which logs in wherever your keys do", "use --sign-commits or --ssh HOST",
                   "ssh-*/agent.* .ssh/agent/* ssh-agent* openssh_agent keyring/ssh gcr/ssh "
                   "S.gpg-agent.ssh .1password/agent.sock",
                   "ssh-agent gcr-ssh-agent 1password yubikey-agent", SLICE_INIT("\0\0\0\1\x0b"),
                   SLICE_INIT("\x0c\0\0\0")},
    {"a keeper of your keys and passwords", "use --sign-commits, or a `secret` in the policy",
     "S.gpg-agent* S.scdaemon S.dirmngr S.keyboxd keyring/control keyring/pkcs11 "
     "git/credential/socket .git-credential-cache/socket",
     "gpg-agent scdaemon dirmngr gnome-keyring* kwalletd* keepassxc git-credential*", SLICE_INIT("NOP\n"),
     SLICE_INIT("OK Pleased to meet you")},
    {"a container engine, which runs anything on the host",
     "use --image, or start the container outside and reach it with --host-port",
     "docker*.sock /run/docker/* podman*.sock containerd*.sock* /run/containerd/* crio.sock "
     "buildkitd.sock "
     "lxd/*.socket incus/*.socket* snapd*.socket kubelet.sock",
     "dockerd com.docker* podman* conmon containerd* crio buildkitd rootlesskit lxd incusd snapd kubelet "
     "k3s*",
     SLICE_INIT("GET /_ping HTTP/1.0\r\n\r\n"), SLICE_INIT("\r\nApi-Version:")},
    {"D-Bus, which starts programs on the host", "run what needs it outside the sandbox",
     "system_bus_socket /run/user/*/bus /run/user/*/at-spi/* /tmp/dbus-*", "dbus-* xdg-dbus-proxy",
     SLICE_INIT("\0AUTH\r\n"), SLICE_INIT("REJECTED ")},
    {"systemd's, which starts programs on the host", "reach a service that systemd starts with --host-port",
     "/run/systemd/* /run/user/*/systemd/* /run/udev/*", "systemd systemd-* init"},
    {"a terminal or an editor, which runs commands on the host", "start one inside the sandbox",
     "tmux-[0-9]*/* /run/screen/* .screen/* /run/user/*/nvim.* /run/user/*/emacs/* vscode-*.sock",
     "tmux* screen screen-* SCREEN zellij nvim emacs* kitty wezterm* alacritty code"},
    {"your display, which lets a program read and type into your windows",
     "run Xvfb or a headless browser inside the sandbox",
     ".X11-unix/* .ICE-unix/* wayland-[0-9]* sway-ipc.* /run/user/*/i3/* /run/user/*/hypr/*",
     "X Xorg Xwayland Xvfb Xvnc Xtigervnc Xephyr gnome-shell mutter kwin* weston sway i3 Hyprland"},
    {"a manager of virtual machines, which can give one the host's disks",
     "reach a machine's port with --host-port", "libvirt/*", "libvirtd virt*d qemu-* firecracker"},
    {"the control socket of a proxy, which can change its rules", "use --proxy SOCKET",
     "credproxy/control.sock", "credproxy* netpolicy*"},
    {"a relay or an SSH connection, whose other end cannot be seen",
     "name the server's own socket, or use --host-port or --ssh HOST", "", "ssh sshd* socat"},
};

static bool matches(const char *patterns, const char *text) {
    for (struct slice rest = slice_of(patterns), word; (word = slice_take_word(&rest, " ")).length;) {
        AUTO_FREE char *pattern = memory_format("%.*s", SLICE_ARGS(word));
        int flags = FNM_PATHNAME | (slice_ends_with(word, SLICE("/*")) ? FNM_LEADING_DIR : 0);
        for (const char *end = text; *end; end++)
            if ((end == text || end[-1] == '/') && fnmatch(pattern, end, flags) == 0)
                return true;
    }
    return false;
}

static bool refuse(const struct service *service, struct error *error) {
    return fail(error, "it is %s; %s", service->what, service->instead);
}

static const struct service *find_by_name(const char *path) {
    if (path_below("/var/run", path))
        path += strlen("/var");
    for (size_t i = 0; i < COUNT_OF(services); i++)
        if (matches(services[i].paths, path))
            return &services[i];
    return NULL;
}

const char *services_describe(const char *path) {
    const struct service *service = find_by_name(path);
    return service ? service->what : NULL;
}

bool services_check_name(const char *path, struct error *error) {
    const struct service *service = find_by_name(path);
    return !service || refuse(service, error);
}

bool services_check_file(const char *path, struct error *error) {
    const char *agent = getenv("SSH_AUTH_SOCK");
    struct stat status[2];
    return !agent || stat(agent, &status[0]) < 0 || stat(path, &status[1]) < 0 ||
           !file_is_same(&status[0], &status[1]) || refuse(&services[SSH_AGENT], error);
}

/* The kernel names the process that began to listen. A daemon's has exited, and a container's may be out of
 * view. */
static bool read_program(int connection, struct buffer *name) {
    struct ucred peer = {0};
    AUTO_CLOSE int process = -1;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0 || !peer.pid)
        return false;
    if (getsockopt(connection, SOL_SOCKET, PEER_PIDFD, &process, &(socklen_t){sizeof process}) < 0
            ? errno != ENOPROTOOPT
            : process_await_end(process, 0))
        return false;
    AUTO_FREE char *path = memory_format("/proc/%d/comm", peer.pid);
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    return file >= 0 && descriptor_read(file, 64, name);
}

static bool answers_as(const struct service *service, int connection) {
    char answer[1024];
    send(connection, service->question.data, service->question.length, MSG_NOSIGNAL | MSG_DONTWAIT);
    size_t length = 0;
    ssize_t count = 0;
    do { /* ssh-agent writes an answer in pieces */
        length += (size_t)count;
        if (memmem(answer, length, service->answer.data, service->answer.length))
            return true;
    } while (length < sizeof answer &&
             poll(&(struct pollfd){connection, POLLIN}, 1, length ? 10 : ANSWER_PATIENCE_MS) > 0 &&
             (count = recv(connection, answer + length, sizeof answer - length, MSG_DONTWAIT)) > 0);
    return false;
}

bool services_check_server(int connection, int (*connect)(int file), int file, struct error *error) {
    AUTO_BUFFER struct buffer listed = {0};
    struct sockaddr_un bound = {0};
    getpeername(connection, (struct sockaddr *)&bound, &(socklen_t){sizeof bound - 1}); /* keeps a NUL */
    if (!services_check_name(bound.sun_path, error))
        return false;
    bool is_in_view = read_program(connection, &listed);
    AUTO_FREE char *program = memory_format("%.*s", SLICE_ARGS(slice_trim(buffer_slice(&listed))));
    for (const struct service *service = services; service < services + COUNT_OF(services); service++) {
        AUTO_CLOSE int asked = !is_in_view && service->question.length ? connect(file) : -1;
        if (is_in_view ? matches(service->programs, program) : asked >= 0 && answers_as(service, asked))
            return refuse(service, error);
    }
    return true;
}
