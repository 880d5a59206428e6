#include "netpolicy/network/holder.h"

#include "base/process.h"
#include "netpolicy/network/attachment.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    STARTER = CONTROL_INHERITED_DESCRIPTOR,
    TCP_LISTENER,
    UDP_LISTENER,
    RECORD,
    TABLES, /* only kept open; without CAP_NET_ADMIN the kernel takes no request on it */
};

/* The control socket belongs to whichever user runs the proxy, who may not be known yet. This capability lets
 * the holder connect in any case. It has no other use, since the system call filter keeps the holder from
 * opening files. */
static const uint64_t reach_any_socket = 1 << CAP_DAC_OVERRIDE;

static uint64_t permitted;

bool holder_start(const char *name, const char *control, const struct listeners *listeners, int record,
                  int tables, struct error *error) {
    int pair[2];
    if (!control_pair(pair, error))
        return false;
    AUTO_CLOSE int ours = pair[0];
    const int descriptors[] = {pair[1], listeners->tcp, listeners->udp, record, tables};
    pid_t holder =
        process_spawn("/proc/self/exe", (const char *[]){"netpolicy", "hold", "--", name, control, NULL},
                      (char *[]){NULL}, descriptors, COUNT_OF(descriptors) - (tables < 0), error);
    close(pair[1]);
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message answer;
    return holder > 0 && control_hear(ours, "the holder", &storage, &answer, error);
}

void holder_raise(uint64_t capabilities) {
    if (!privilege_set_effective(capabilities, permitted) && !capabilities)
        _exit(1);
}

int holder_connect(const char *path, struct error *error) {
    holder_raise(reach_any_socket);
    int proxy = control_connect(path, error);
    holder_raise(0);
    return proxy;
}

bool holder_settle(int record, bool keeps_user, uint64_t further, enum filter filter, struct error *error) {
    permitted = reach_any_socket | further;
    prctl(PR_SET_NAME, "netpolicy-hold");
    AUTO_CLOSE int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    /* The streams go to /dev/null, since whoever reads the output of our starter waits for them to close. */
    if (chdir("/") < 0 || dup2(null, STDOUT_FILENO) < 0 || dup2(null, STDERR_FILENO) < 0 ||
        fcntl(record, F_SETLK, &(struct flock){.l_type = F_RDLCK}) < 0)
        return fail(error, "cannot start the holder: %m");
    return (keeps_user || privilege_become(HOLDER_ID, error)) && privilege_drop(permitted, error) &&
           system_calls_restrict(filter, error);
}

void holder_run(const char *name, const char *control) {
    struct error error;
    if (!holder_settle(RECORD, false, 0, FILTER_HOLDER, &error)) {
        control_tell_failure(STARTER, &error);
        return;
    }
    struct attachment attachment = {.name = name,
                                    .greeting = CONTROL_ATTACH_NETWORK,
                                    .listeners = {TCP_LISTENER, UDP_LISTENER},
                                    .path = control,
                                    .connect = holder_connect};
    attachment_attach(&attachment, &error);
    control_send(STARTER, &(struct control_message){CONTROL_DONE});
    close(STARTER);
    while (true) {
        struct pollfd watched[ATTACHMENT_POLL_COUNT];
        int limit = attachment_prepare(&attachment, watched);
        if (poll(watched, ATTACHMENT_POLL_COUNT, limit) >= 0)
            attachment_handle(&attachment, watched);
    }
}

pid_t holder_find(int record) {
    struct flock lock = {.l_type = F_WRLCK};
    return record >= 0 && fcntl(record, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK && lock.l_pid > 0
               ? lock.l_pid
               : 0;
}
