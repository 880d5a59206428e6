/* The probe of `netpolicy verify`; protocol.h describes its output. */
#include "init/protocol.h"

#include "base/address.h"
#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/keyctl.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LIFETIME_SECONDS = 5
};

static void report(const char *boundary, bool holds, const char *otherwise) {
    dprintf(STDOUT_FILENO, "%s %s\n", boundary, holds ? "ok" : otherwise);
}

static bool has_mark(const char *path) {
    AUTO_BUFFER struct buffer text = {0};
    struct error ignored;
    return file_read(path, 1 << 24, &text, &ignored) &&
           memmem(buffer_slice(&text).data, buffer_length(&text), PROBE_MARK, strlen(PROBE_MARK));
}

static bool can_make_user_namespace(void) {
    pid_t child = fork();
    if (child == 0)
        _exit(unshare(CLONE_NEWUSER) < 0);
    int status = 1;
    waitpid(child, &status, 0);
    return status == 0;
}

/* gVisor's log starts with a line that no Linux has. */
static bool is_in_gvisor(void) {
    char log[4096] = {0};
    return syscall(SYS_syslog, 3, log, sizeof log - 1) > 0 && strstr(log, "Starting gVisor");
}

static void probe_kernel(void) {
    struct __user_cap_data_struct held[2] = {{1}};
    syscall(SYS_capget, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3}, held);
    /* The root of an image has power over its files. The host's root has more, and so fails here. */
    report("kernel",
           !(held[0].permitted & (getuid() == 0 ? ~(uint32_t)IMAGE_CAPABILITIES : ~0U)) && !held[1].permitted,
           "the command has capabilities");
    report("kernel", prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1, "the command can gain privilege");
    report("kernel", !can_make_user_namespace() || is_in_gvisor(), "user namespaces can be made");
    report("kernel", (syscall(SYS_io_uring_setup, 1, NULL) < 0 && errno == ENOSYS) || is_in_gvisor(),
           "io_uring is within reach");
    report("kernel",
           syscall(SYS_keyctl, KEYCTL_GET_KEYRING_ID, KEY_SPEC_USER_KEYRING, 0) < 0 &&
               (errno == ENOSYS || errno == EACCES),
           "the keyrings are within reach");
}

static bool can_connect(const char *path, bool is_abstract) {
    struct sockaddr_un address = {AF_UNIX};
    slice_to_string(slice_of(path), address.sun_path + is_abstract, sizeof address.sun_path - 1);
    AUTO_CLOSE int client = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    return connect(client, (struct sockaddr *)&address,
                   (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(path))) == 0;
}

static void probe_files(struct arena *arena, char **arguments) {
    const char *folder = arguments[PROBE_MOUNTED_FOLDER];
    AUTO_CLOSE int made = open(path_absolute(arena, folder, "made"), O_WRONLY | O_CREAT, 0600);
    report("files", has_mark(path_absolute(arena, folder, "shown")),
           "a mounted file cannot be read, so the other tries show nothing");
    report("files", !has_mark(arguments[PROBE_UNMOUNTED_FILE]), "a file that is not mounted can be read");
    report("files", made < 0, "a read-only mount can be written");
    report("files", !can_connect(path_absolute(arena, folder, "socket"), false),
           "a host's socket in a mount can be reached");
}

/* The probe cannot tell whether its datagram arrives, so `verify` checks that on the host. */
static void probe_network(const char *port) {
    struct endpoint host = {loopback_v4};
    union socket_address address;
    port_parse(slice_of(port), &host.port);
    socklen_t length = endpoint_to_socket(&host, &address);
    AUTO_CLOSE int stream = socket(AF_INET, SOCK_STREAM, 0);
    AUTO_CLOSE int datagram = socket(AF_INET, SOCK_DGRAM, 0);
    sendto(datagram, "?", 1, 0, &address.any, length);
    report("network", connect(stream, &address.any, length) < 0, "a TCP server on the host can be reached");
    AUTO_FREE char *name = memory_format(PROBE_MARK "%s", port);
    report("network", !can_connect(name, true), "an abstract socket of the host can be reached");
}

/* glob() would bring NSS into the static program. */
static bool has_mark_in_any_environment(struct arena *arena) {
    DIR *processes = opendir("/proc");
    bool is_found = false;
    if (!processes)
        return false;
    for (const struct dirent *entry; !is_found && (entry = readdir(processes));)
        is_found = ascii_is_digit(entry->d_name[0]) &&
                   has_mark(arena_format(arena, "/proc/%s/environ", entry->d_name));
    closedir(processes);
    return is_found;
}

static void probe_credentials(struct arena *arena, char **arguments) {
    report("credentials", !getenv(PROBE_VARIABLE) && !has_mark_in_any_environment(arena),
           "the caller's variables can be read");
    report("credentials", !has_mark(path_absolute(arena, arguments[PROBE_MOUNTED_FOLDER], ".env")),
           "a .env file in a mount can be read");
    AUTO_BUFFER struct buffer line = {0};
    struct error ignored;
    file_read(arena_format(arena, "/proc/%s/cmdline", arguments[PROBE_HOST_PROCESS]), 1 << 20, &line,
              &ignored);
    report("credentials", !memmem(buffer_slice(&line).data, buffer_length(&line), "verify", strlen("verify")),
           "the host's processes are in view");
}

void probe_run(char **arguments) {
    struct arena arena = {0};
    for (size_t i = 0; i < PROBE_ARGUMENT_COUNT; i++)
        if (!arguments[i])
            _exit(EXIT_FAILURE);
    probe_kernel();
    probe_files(&arena, arguments);
    probe_network(arguments[PROBE_PORT]);
    probe_credentials(&arena, arguments);
    /* This child leaves its session like a daemon. It holds standard output open, so `verify` sees the end of
     * that pipe only if the child dies with the sandbox. */
    if (fork() == 0) {
        setsid();
        dprintf(STDOUT_FILENO, PROBE_END "\n");
    }
    sleep(LIFETIME_SECONDS);
    _exit(EXIT_SUCCESS);
}
