/* Who may connect to the control socket, and with which profile they may launch. */
#include "base/process.h"
#include "proxy/keeper/session.h"
#include "proxy/keeper/spec.h"

enum {
    USER_SESSION_LIMIT = 1024, /* for each user who does not administer the proxy */
};

/* The namespace comes from the node's container runtime, which is root and whose holders become HOLDER_ID. */
static const struct profile *choose_for_pod(const struct session *session, struct error *error) {
    struct slice namespace = label_namespace(&session->label);
    const struct profile *profile = policy_profile_for_namespace(session->keeper->policy, namespace);
    if (session->caller.user != 0 && session->caller.user != HOLDER_ID)
        error_set(error, "only root may start a pod on this proxy");
    else if (!profile)
        error_set(error,
                  "the proxy's policy gives the namespace '%.*s' no profile; add `namespaces: [%.*s]` "
                  "to a profile, or to the top level",
                  SLICE_ARGS(namespace), SLICE_ARGS(namespace));
    else
        return profile;
    return NULL;
}

const struct profile *session_choose_profile(const struct session *session, struct slice wanted,
                                             struct slice network_name, struct error *error) {
    if (label_namespace(&session->label).length)
        return choose_for_pod(session, error);
    const struct policy *policy = session->keeper->policy;
    const struct network *network = network_find(&policy->networks, network_name);
    const struct profile *profile = policy_profile(policy, network ? slice_of(network->profile) : wanted);
    if (network_name.length && !network)
        error_set(error, "the proxy's policy has no network '%.*s'; run `credproxy reload`",
                  SLICE_ARGS(network_name));
    else if (!profile)
        policy_require_profile(policy, wanted, error);
    else if (network ? session->caller.user == HOLDER_ID || caller_administers(&session->caller)
                     : (session->label.is_container && session->caller.user == HOLDER_ID) ||
                           caller_may_launch(&session->caller, profile))
        return profile;
    else
        error_set(error, "you are in none of the `groups` that may launch with %s%s",
                  profile->name[0] ? "the profile " : "the policy's top level; try --profile", profile->name);
    return NULL;
}

bool session_is_trusted(const struct session *session) {
    return caller_administers(&session->caller) ||
           (session->caller.user == HOLDER_ID && !session->keeper->is_private);
}

const char *session_objection(const struct session *session) {
    struct keeper *keeper = session->keeper;
    if (session_is_trusted(session))
        return NULL;
    bool may_launch = false;
    size_t count = 0;
    vector_each (profile, &keeper->policy->profiles)
        may_launch = may_launch || (!keeper->is_private && caller_may_launch(&session->caller, *profile));
    list_each (link, &keeper->sessions)
        count += session_of(link)->caller.user == session->caller.user;
    if (!may_launch)
        return "you are in none of the `groups` of the proxy's policy";
    return count > USER_SESSION_LIMIT ? "one user may have at most 1024 sandboxes on a proxy" : NULL;
}

void session_send_inbound(const struct session *session, const struct profile *profile) {
    if (session->label.is_container && session->channel)
        spec_send_inbound(profile ? profile : &session->keeper->policy->empty_profile, session->channel);
}

static bool keeps_profile(const struct session *session) {
    struct error why = {"its namespace has another profile now"};
    const struct profile *profile =
        session_choose_profile(session, slice_of(session->profile),
                               session->is_network ? slice_of(session->sandbox) : SLICE(""), &why);
    session_send_inbound(session, profile);
    if (profile && strcmp(profile->name, session->profile) == 0)
        return true;
    if (session->label.is_container) /* its holder has no terminal to say so on */
        log_line("%s loses its %s: %s", session->label.text, profile ? "open connections" : "network",
                 why.text);
    return false;
}

bool session_follow_policy(struct session *session) {
    bool is_permitted = session_is_attached(session) ? keeps_profile(session) : !session_objection(session);
    if (!is_permitted)
        session_end(session);
    return is_permitted;
}
