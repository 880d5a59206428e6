/* What `credproxy token`, `reload`, `allow`, `approve`, `deny` and `status` ask of a running proxy. */
#include "conf/judging/judge.h"
#include "conf/judging/rule_url.h"
#include "proxy/keeper/answers.h"
#include "proxy/keeper/audit_event.h"
#include "proxy/keeper/questions.h"
#include "proxy/keeper/reload.h"
#include "proxy/keeper/session.h"
#include "proxy/keeper/status.h"
#include "proxy/keeper/tokens.h"

#include <string.h>

enum {
    GRANT_LIMIT = 1000
};

/* Makes `credproxy allow` fail if the grant could have no effect. */
static bool check_grant(const struct session *target, const char *text, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    struct rule rule = {.url = arena_format(&arena, "%s%s", strstr(text, "://") ? "" : "https://", text)};
    struct rule_url parsed;
    const char *problem = rule_url_parse(&arena, &rule, RULE_ALLOW, &parsed);
    const struct profile *profile = policy_profile(target->keeper->policy, slice_of(target->profile));
    if (problem || !profile)
        return fail(error, "%s", problem ? problem : "the sandbox's profile is no longer in the policy");
    if (parsed.url.origin.scheme == SCHEME_TCP && host_is_local(&parsed.url.origin.host))
        return fail(error,
                    "a port of the host's localhost can be opened only at the start, with --host-port");
    struct verdict verdict = matcher_judge(profile->matcher, SLICE("ANY"), &parsed.url);
    return verdict.reason != REASON_DENY_RULE ||
           fail(error, "the deny rule %s (%s) forbids it", verdict.rule->url,
                place_format(&arena, &verdict.rule->place));
}

bool session_add_grant(struct session *target, const char *grant, struct error *error) {
    if (target->grants.count == GRANT_LIMIT)
        return fail(error, "a sandbox has at most %d grants; put the rules in the policy", GRANT_LIMIT);
    vector_push(&target->arena, &target->grants, arena_format(&target->arena, "%s", grant));
    if (reload_grants(target->keeper, error))
        return true;
    target->grants.count--;
    return false;
}

static bool grant(const struct session *session, struct slice sandbox, struct slice url,
                  struct error *error) {
    struct session *target = session_find(session->keeper, sandbox);
    struct control_number user;
    if (!target)
        return fail(error, "the sandbox '%.*s' has ended", SLICE_ARGS(sandbox));
    AUTO_FREE char *text = memory_format("%.*s", SLICE_ARGS(url));
    if (!check_grant(target, text, error) || !session_add_grant(target, text, error))
        return false;
    audit_event(session->keeper, "grant", target->sandbox,
                (struct event_detail[]){
                    {"rule", url},
                    {"uid", control_format_number(&user, session->caller.user), .is_number = true},
                    {0}});
    return true;
}

bool session_administer(struct session *session, const struct control_message *message, struct error *error) {
    struct keeper *keeper = session->keeper;
    if (!caller_administers(&session->caller))
        return fail(error, "only root and the proxy's own user may administer it");
    switch (message->type) {
    case CONTROL_TOKENS_CHANGED:
        return tokens_refresh(keeper, error);
    case CONTROL_RELOAD:
        return keeper->handover ? fail(error, "the proxy is being replaced; try again")
                                : reload_from_file(keeper, error);
    case CONTROL_GRANT:
        return grant(session, message->fields[0], message->fields[1], error);
    case CONTROL_ANSWER:
        return answers_take_from_command(session, message, error);
    case CONTROL_GET_BODY:
        return questions_pass_body(keeper, message, error);
    case CONTROL_GET_STATUS:
        status_begin(session);
        return true;
    default:
        return fail(error, "the proxy does not know this request; are both programs of one release?");
    }
}
