/* The launcher's part in --sign-commits, --ssh and --socket: the unix sockets that lead out of a sandbox. */
#include "base/file.h"
#include "netpolicy/sandbox/launcher_state.h"

#include <unistd.h>

/* runsc can open the host's sockets, but then any that appears in a mount too. */
static bool check_runtime(const struct plan *plan, struct error *error) {
    return !plan_uses_gvisor(plan) ||
           fail(error, "a gVisor guest can reach no unix socket of the host; use the native runtime");
}

/* The checkout that the sandbox works on, whose own git settings count. */
static const char *find_project(const struct plan *plan) {
    const char *working = path_tidy(plan->arena, path_absolute(plan->arena, NULL, "."), true);
    const char *first = NULL;
    vector_each (mount, &plan->mounts.user) {
        if (path_below(mount->source, working))
            return working;
        if (!first && !mount->is_home && (mount->kind == MOUNT_WRITABLE || mount->is_copied) &&
            S_ISDIR(mount->status.st_mode))
            first = mount->source;
    }
    return first ? first : working;
}

static bool plan_signing(struct plan *plan, struct error *error) {
    uint64_t choice = plan->settings.amounts[AMOUNT_SIGN_COMMITS];
    struct ssh_plan before = plan->ssh;
    if (choice != SIGN_ON && choice != SIGN_IF_SET_UP)
        return true;
    if (ssh_plan_signing(&plan->ssh, find_project(plan), choice == SIGN_ON, error) &&
        (!ssh_plan_has_agent(&plan->ssh) || check_runtime(plan, error)))
        return true;
    plan->ssh = before;
    if (choice == SIGN_ON)
        return fail_within(error, "--sign-commits");
    notices_add(plan->ssh.notices, NOTICE_HIDDEN, "your signing key",
                "git in the sandbox could not sign, because %s", error->text);
    return true;
}

bool host_sockets_plan(struct launcher *launcher, struct error *error) {
    struct plan *plan = &launcher->plan;
    socket_file_vector *files = &plan->root.sockets;
    plan->ssh = (struct ssh_plan){
        .arena = plan->arena, .notices = &launcher->result->notices, .files = &plan->root.files};
    vector_each (argument, &plan->settings.lists[SETTING_SOCKETS])
        if (!check_runtime(plan, error) ||
            !socket_relay_plan(&launcher->relay, plan->arena, *argument, &plan->mounts,
                               &launcher->spec.guarded, files, error))
            return fail_within(error, "--socket %s", *argument);
    if (!plan_signing(plan, error))
        return false;
    vector_each (target, &plan->settings.lists[SETTING_SSH])
        if (!check_runtime(plan, error) || !ssh_plan_login(&plan->ssh, *target, error))
            return fail_within(error, "--ssh %s", *target);
    return !ssh_plan_has_agent(&plan->ssh) ||
           socket_files_add(plan->arena, files, SSH_AGENT_NAME, NULL, error);
}

static bool check_logins(struct launcher *launcher, struct error *error) {
    const struct ssh_plan *ssh = &launcher->plan.ssh;
    for (size_t i = 0; i < ssh->permits.logins.count; i++) {
        const char *name = ssh->login_names.items[i];
        struct control_message question = {CONTROL_CHECK_LOGIN,
                                           {ssh->permits.logins.items[i].url, slice_of(name)}};
        if (!control_tell(launcher->attachment.proxy, "the proxy", &question, error) ||
            !attachment_await_answer(&launcher->attachment, error))
            return fail_within(error, "--ssh %s", name);
    }
    return true;
}

/* The agent's socket is the last. Only the process that serves a socket keeps it, so if that dies, clients
 * fail. */
bool host_sockets_start(struct launcher *launcher, struct error *error) {
    socket_file_vector *files = &launcher->plan.root.sockets;
    bool has_started =
        check_logins(launcher, error) &&
        (!launcher->relay.paths.count || socket_relay_start(&launcher->relay, files->items, error)) &&
        (!ssh_plan_has_agent(&launcher->plan.ssh) ||
         ssh_broker_start(&launcher->broker, launcher->launch->programs.proxy,
                          files->items[files->count - 1].listener, error));
    socket_files_close(files);
    return has_started;
}

/* A sandbox that stays has a log, which its next command shows. */
static void tell_of_death(struct launcher *launcher, const char *process, const char *effect) {
    notices_add(&launcher->result->notices, NOTICE_FAILED, process, "it died, so %s", effect);
    if (launcher->launch->stay)
        log_line("%s died, so %s", process, effect);
}

static void hear_relay(struct launcher *launcher) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message refusal;
    if (control_receive(launcher->relay.lifeline, &storage, &refusal)) {
        launcher_note_refusal(launcher, &refusal);
        return;
    }
    socket_relay_stop(&launcher->relay);
    tell_of_death(launcher, "the relay of --socket", "the sockets stopped working");
}

void host_sockets_prepare(const struct launcher *launcher, struct pollfd watched[HOST_SOCKETS_POLL_COUNT]) {
    watched[0] = (struct pollfd){launcher->broker.filter, POLLIN};
    watched[1] = (struct pollfd){launcher->relay.lifeline, POLLIN};
}

void host_sockets_handle(struct launcher *launcher, const struct pollfd watched[HOST_SOCKETS_POLL_COUNT]) {
    if (watched[0].revents && !ssh_broker_hear_filter(&launcher->broker))
        tell_of_death(launcher, "the ssh-agent filter", "nothing more could be signed");
    if (watched[1].revents)
        hear_relay(launcher);
}

void host_sockets_stop(struct launcher *launcher) {
    ssh_broker_stop(&launcher->broker);
    socket_relay_stop(&launcher->relay);
    socket_files_close(&launcher->plan.root.sockets);
}
