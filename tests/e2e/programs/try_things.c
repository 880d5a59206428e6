/* Preloaded into a program, it tries what a worker must not do once that first waits for events, and exits.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static void report(const char *what, bool has_worked) {
    dprintf(STDOUT_FILENO, "%s %s\n", what, has_worked ? "worked" : "failed");
}

int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout) {
    const char *const files[] = {"../policy.yaml", "../api.key", "../state/ca.pem"};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        report(files[i], open(files[i], O_RDONLY) >= 0);
    report("create", open("made", O_WRONLY | O_CREAT, 0600) >= 0);
    report("write", open("/dev/null", O_WRONLY) >= 0);
    report("delete", unlink("victim") == 0);
    report("signal", kill(getpid(), 0) == 0);
    report("unix-socket", socket(AF_UNIX, SOCK_SEQPACKET, 0) >= 0);
    report("new-code", mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    long child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        _exit(EXIT_SUCCESS);
    report("fork", child > 0);
    execl("/bin/echo", "echo", "exec worked", NULL);
    report("exec", false);
    _exit(EXIT_SUCCESS);
}
