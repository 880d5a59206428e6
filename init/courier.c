#include "init/courier.h"

#include "base/file.h"
#include "init/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PAUSE_MS = 5,
    TRY_LIMIT = 200,
};

static const struct sockaddr_un meeting_place = {AF_UNIX, "\0netpolicy-courier"};

static bool try_to_deliver(bool shows_errors) {
    /* NOLINTNEXTLINE(bugprone-suspicious-missing-comma): one word is joined from parts */
    const char *const words[] = {RUNSC_WORDS,  "exec", GVISOR_CONTAINER, SANDBOX_INIT, "init",
                                 COURIER_FLAG, NULL};
    pid_t runsc = fork();
    if (runsc == 0) {
        int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
        if (dup2(INIT_LAUNCHER, STDIN_FILENO) >= 0 && dup2(nowhere, STDOUT_FILENO) >= 0 &&
            (shows_errors || dup2(nowhere, STDERR_FILENO) >= 0))
            execv(words[0], (char **)words);
        _exit(EXIT_CANNOT_RUN);
    }
    int status = 0;
    return runsc > 0 && waitpid(runsc, &status, 0) == runsc && status == 0;
}

/* runsc does not tell when it is ready for `exec`. If it fails, we end with the sandbox. */
static bool deliver(void) {
    while (access(GVISOR_PID_FILE, F_OK) < 0)
        poll(NULL, 0, PAUSE_MS);
    for (int left = TRY_LIMIT; left--; poll(NULL, 0, PAUSE_MS))
        if (try_to_deliver(!left))
            return true;
    return false;
}

static pid_t sender;

bool courier_is_on_its_way(void) {
    siginfo_t news = {0};
    return sender > 0 && waitid(P_PID, (id_t)sender, &news, WEXITED | WNOHANG | WNOWAIT) == 0 && !news.si_pid;
}

bool courier_send(struct error *error) {
    sender = fork();
    if (sender)
        return sender > 0 || fail(error, "cannot start the command: %m");
    setsid(); /* away from the terminal's signals */
    if (!deliver()) {
        log_line("cannot reach the init inside gVisor");
        kill(-1, SIGKILL);
    }
    _exit(0);
}

/* It waits for init, since gVisor shuts the host's socket down when the last process that has it ends. */
int courier_run(void) {
    AUTO_CLOSE int init = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    while (connect(init, (const struct sockaddr *)&meeting_place, sizeof meeting_place) < 0 &&
           errno == ECONNREFUSED)
        poll(NULL, 0, PAUSE_MS);
    bool is_delivered = control_send(init, &(struct control_message){CONTROL_DONE, {{0}}, {STDIN_FILENO}, 1});
    close(STDIN_FILENO);
    return is_delivered ? 0 : EXIT_SETUP_FAILED;
}

int courier_await(struct error *error) {
    AUTO_BUFFER struct buffer storage = {0};
    /* It is never closed, so that no command can take the name and meet a courier that was sent again. */
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    AUTO_CLOSE int courier = -1;
    struct control_message delivery;
    if (bind(listener, (const struct sockaddr *)&meeting_place, sizeof meeting_place) == 0 &&
        listen(listener, 1) == 0 && (courier = accept(listener, NULL, NULL)) >= 0 &&
        control_receive(courier, &storage, &delivery) && delivery.descriptor_count == 1 &&
        read(courier, &(char){0}, 1) == 0 && /* it no longer has the socket itself */
        fcntl(delivery.descriptors[0], F_SETFL, O_NONBLOCK) == 0)
        return delivery.descriptors[0];
    error_set(error, "cannot reach the launcher from inside gVisor: %m");
    return -1;
}
