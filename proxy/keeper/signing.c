#include "proxy/keeper/signing.h"

#include "base/signing_report.h"
#include "conf/judging/ssh_login.h"

bool signing_check_login(const struct session *session, struct slice url, struct slice alias,
                         struct error *error) {
    const struct policy *policy = session->keeper->policy;
    const struct network *network = network_find(&policy->networks, slice_of(session->sandbox));
    const struct profile *profile = policy_profile_with_grants(
        policy, slice_of(network ? network->profile : session->profile), slice_of(session->sandbox));
    return profile ? ssh_login_check(profile, url, alias, error)
                   : fail(error, "the sandbox's profile is no longer in the policy");
}

static bool audit(const struct session *session, const struct signing_report *report) {
    return audit_event(
        session->keeper, "signature", session->sandbox,
        (struct event_detail[]){{"name", label_plain_name(&session->label)},
                                {"profile", slice_of(session->profile)},
                                {"kind", report->kind},
                                {"decision", report->why.length ? SLICE("deny") : SLICE("allow")},
                                {"key", report->key},
                                {"host", report->url},
                                {"host_key", report->host_key},
                                {"user", report->user},
                                {"digest", report->digest},
                                {"why", report->why},
                                {0}});
}

/* A login is judged again each time, since the policy may have been reloaded. */
void signing_audit(const struct session *session, const struct control_message *message) {
    struct signing_report report = signing_report_unpack(message);
    struct error error;
    if (!report.why.length && slice_equals(report.kind, SLICE("login")) &&
        !signing_check_login(session, report.url, SLICE(""), &error))
        report.why = slice_of(error.text);
    slice_take_prefix(&report.url, SLICE("tcp://"));
    if (!audit(session, &report) && !report.why.length) {
        report.why = SLICE("the audit log cannot be written");
        audit(session, &report); /* the first line may yet be written, so this one takes it back */
    }
    channel_send(session->channel, &(struct control_message){CONTROL_AUDITED, {report.why}});
}
