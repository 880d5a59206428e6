/* Who may connect to the control socket, and with which profile they may launch. */
#include "base/process.h"
#include "proxy/keeper/session.h"

enum {
    USER_SESSION_LIMIT = 1024, /* for each user who does not administer the proxy */
};

const struct profile *session_choose_profile(const struct session *session, struct slice wanted,
                                             struct slice network_name, struct error *error) {
    const struct policy *policy = session->keeper->policy;
    const struct network *network = network_find(&policy->networks, network_name);
    const struct profile *profile = policy_profile(policy, network ? slice_of(network->profile) : wanted);
    if (network_name.length && !network)
        error_set(error, "the proxy's policy has no network '%.*s'; run `credproxy reload`",
                  SLICE_ARGS(network_name));
    else if (!profile)
        policy_require_profile(policy, wanted, error);
    else if (network ? session->caller.user == HOLDER_ID || caller_administers(&session->caller)
                     : (session->is_container && session->caller.user == HOLDER_ID) ||
                           caller_may_launch(&session->caller, profile))
        return profile;
    else
        error_set(error, "you are in none of the `groups` that may launch with %s%s",
                  profile->name[0] ? "the profile " : "the policy's top level; try --profile", profile->name);
    return NULL;
}

const char *session_objection(const struct session *session) {
    struct keeper *keeper = session->keeper;
    if (caller_administers(&session->caller) || (session->caller.user == HOLDER_ID && !keeper->is_private))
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

bool session_is_permitted(const struct session *session) {
    struct error ignored;
    if (!session_is_attached(session))
        return !session_objection(session);
    const struct profile *profile =
        session_choose_profile(session, slice_of(session->profile),
                               session->is_network ? slice_of(session->sandbox) : SLICE(""), &ignored);
    return profile && strcmp(profile->name, session->profile) == 0;
}
