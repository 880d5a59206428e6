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

/* A login is judged again each time, since the policy may have been reloaded. */
void signing_audit(const struct session *session, const struct control_message *message) {
    struct signing_report report = signing_report_unpack(message);
    struct error error;
    if (!report.why.length && slice_equals(report.kind, SLICE("login")) &&
        !signing_check_login(session, report.url, SLICE(""), &error))
        report.why = slice_of(error.text);
    slice_take_prefix(&report.url, SLICE("tcp://"));
    bool is_written =
        audit_event(session->keeper->audit, "signature",
                    (struct event_detail[]){{"sandbox", slice_of(session->sandbox)},
                                            {"name", slice_of(session->label)},
                                            {"profile", slice_of(session->profile)},
                                            {"kind", report.kind},
                                            {"decision", report.why.length ? SLICE("deny") : SLICE("allow")},
                                            {"key", report.key},
                                            {"host", report.url},
                                            {"host_key", report.host_key},
                                            {"user", report.user},
                                            {"digest", report.digest},
                                            {"why", report.why},
                                            {0}});
    channel_send(session->channel,
                 &(struct control_message){
                     CONTROL_AUDITED, {is_written ? report.why : SLICE("the audit log cannot be written")}});
}
