#include "netpolicy/ssh/broker.h"

#include "base/file.h"
#include "base/process.h"
#include "base/signing_report.h"
#include "ssh/agent.h"
#include "ssh/filter.h"

#include <fcntl.h>
#include <signal.h>

enum {
    TEXT_LIMIT = 1024
};

bool ssh_broker_start(struct ssh_broker *broker, const char *program, int listener, struct error *error) {
    AUTO_BUFFER struct buffer packed = {0};
    struct control_message ready;
    int pair[2];
    ssh_permits_pack(&broker->plan->permits, &packed);
    AUTO_CLOSE int permits = descriptor_holding(buffer_slice(&packed));
    if (permits < 0)
        return fail(error, "cannot start the ssh-agent filter: %m");
    if (!control_pair(pair, error))
        return false;
    broker->filter = pair[0];
    int given[] = {
        [SSH_FILTER_LAUNCHER] = pair[1], [SSH_FILTER_LISTENER] = listener, [SSH_FILTER_PERMITS] = permits};
    pid_t pid = process_spawn(program, (const char *[]){"credproxy", "filter-ssh", NULL}, (char *[]){NULL},
                              given, SSH_FILTER_DESCRIPTOR_COUNT, error);
    descriptor_close(&pair[1]);
    broker->pid = pid < 0 ? 0 : pid;
    return broker->pid &&
           control_hear(broker->filter, "the ssh-agent filter", &broker->storage, &ready, error) &&
           (fcntl(broker->filter, F_SETFL, O_NONBLOCK) == 0 ||
            fail(error, "cannot start the ssh-agent filter: %m"));
}

static void note_refusal(const struct ssh_broker *broker, const struct signing_report *report,
                         struct slice why) {
    AUTO_BUFFER struct buffer what = {0};
    struct slice host = report->url.length ? report->url : report->host_key;
    slice_take_prefix(&host, SLICE("tcp://"));
    if (slice_equals(report->kind, SLICE("login")))
        buffer_append_format(&what, "an SSH login%s%.*s", host.length ? " to " : "",
                             SLICE_ARGS(slice_first(host, TEXT_LIMIT)));
    else
        buffer_append(&what, slice_equals(report->kind, SLICE("git")) ? SLICE("a signature for git")
                                                                      : SLICE("a request to the ssh-agent"));
    broker->on_refusal(broker->context,
                       &(struct control_message){CONTROL_REFUSED,
                                                 {[1] = buffer_slice(&what), slice_first(why, TEXT_LIMIT)}});
}

/* NULL if the plan has no such login or signature. */
static const char *agent_for(const struct ssh_plan *plan, const struct control_message *request) {
    struct signing_report report = signing_report_unpack(request);
    uint64_t index = 0;
    if (slice_equals(report.kind, SLICE("git")))
        return plan->signing_agent;
    return slice_equals(report.kind, SLICE("login")) &&
                   slice_to_number(request->fields[SIGNING_OWN_FIELD], SIZE_MAX, &index) &&
                   index < plan->permits.logins.count &&
                   slice_equals(report.url, plan->permits.logins.items[index].url)
               ? plan->login_agents.items[index]
               : NULL;
}

/* The agent is reached before the audit, so that the log shows no signature that could not be asked for. */
static void connect_to_agent(struct ssh_broker *broker) {
    struct control_message *request = &broker->request;
    const char *path = agent_for(broker->plan, request);
    error_set(&broker->failure, "the sandbox may have no such signature");
    request->descriptors[0] = path ? ssh_agent_connect(path, &broker->failure) : -1;
    request->descriptor_count = request->descriptors[0] >= 0;
    if (!request->descriptor_count)
        request->fields[SIGNING_WHY_FIELD] = slice_of(broker->failure.text);
}

void ssh_broker_settle(struct ssh_broker *broker, struct slice objection) {
    struct control_message *request = &broker->request;
    if (request->type != CONTROL_SIGNING)
        return;
    struct signing_report report = signing_report_unpack(request);
    struct slice why = report.why.length ? report.why : objection;
    if (why.length) {
        note_refusal(broker, &report, why);
        control_close_descriptors(request);
    }
    control_send(broker->filter,
                 &(struct control_message){CONTROL_AUDITED, .descriptors = {request->descriptors[0]},
                                           .descriptor_count = why.length ? 0 : 1});
    control_close_descriptors(request);
    *request = (struct control_message){0};
}

bool ssh_broker_hear_filter(struct ssh_broker *broker) {
    struct control_message *request = &broker->request;
    bool is_heard =
        request->type != CONTROL_SIGNING && control_receive(broker->filter, &broker->storage, request);
    control_close_descriptors(request);
    if (!is_heard || request->type != CONTROL_SIGNING) {
        ssh_broker_stop(broker);
        return false;
    }
    if (!request->fields[SIGNING_WHY_FIELD].length)
        connect_to_agent(broker);
    struct control_message report = {CONTROL_SIGNING};
    memcpy(report.fields, request->fields, SIGNING_OWN_FIELD * sizeof *report.fields);
    if (*broker->proxy < 0 || !control_send(*broker->proxy, &report))
        ssh_broker_settle(broker, SLICE(SSH_NO_AUDIT));
    return true;
}

void ssh_broker_stop(struct ssh_broker *broker) {
    descriptor_close(&broker->filter);
    if (broker->pid) {
        kill(broker->pid, SIGKILL);
        process_wait(broker->pid);
    }
    broker->pid = 0;
    control_close_descriptors(&broker->request);
    broker->request = (struct control_message){0};
    buffer_free(&broker->storage);
}
