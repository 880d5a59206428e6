#include "conf/judging/ssh_login.h"

#include "conf/judging/matcher.h"
#include "conf/judging/rule_url.h"

/* GitHub, GitLab and Bitbucket also take SSH at ssh.NAME or altssh.NAME, and Hugging Face at hf.co. */
static struct slice service_of(struct slice name) {
    if (!slice_take_prefix(&name, SLICE("ssh.")))
        slice_take_prefix(&name, SLICE("altssh."));
    return slice_equals(name, SLICE("hf.co")) ? SLICE("huggingface.co") : name;
}

/* Rules for tcp:// are left to the matcher, which knows their ports. */
static bool is_for_web_of(const struct rule *rule, const struct host *host) {
    AUTO_ARENA struct arena arena = {0};
    struct rule_url parsed;
    if (rule_url_parse(&arena, rule, RULE_DENY, &parsed) || parsed.url.origin.scheme == SCHEME_TCP)
        return false;
    struct slice named = host_name(&parsed.url.origin.host);
    if (parsed.is_wildcard)
        return slice_ends_with(host_name(host), slice_skip(named, 1));
    return slice_equals(named, host_name(host)) || slice_equals(named, service_of(host_name(host)));
}

static bool fail_for(const struct rule *rule, const char *what, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    return fail(error, "an SSH login would go round %s %s (%s); use git over HTTPS, or remove one of the two",
                what, rule->url, place_format(&arena, &rule->place));
}

bool ssh_login_check_limits(const struct profile *profile, const struct host *host, struct error *error) {
    vector_each (rule, &profile->deny)
        if (is_for_web_of(*rule, host))
            return fail_for(*rule, "the deny rule", error);
    vector_each (rule, &profile->allow) {
        bool has_git_rules = (*rule)->body && (*rule)->body->kind == BODY_GIT;
        if ((has_git_rules || (*rule)->is_narrowed) && is_for_web_of(*rule, host))
            return fail_for(*rule,
                            has_git_rules ? "the `git` rules for"
                                          : "the limits (`repos`, `access: read` or `methods`) on",
                            error);
    }
    return true;
}

bool ssh_login_check(const struct profile *profile, struct slice url, struct slice alias,
                     struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    struct url parsed;
    struct host other;
    if (url_parse_any(url, &parsed) || parsed.origin.scheme != SCHEME_TCP)
        return fail(error, "the proxy cannot read the address of that login");
    struct verdict verdict = matcher_judge_tunnel(profile->matcher, &parsed.origin);
    if (verdict.reason && verdict.rule)
        return fail(error, "the deny rule %s (%s) forbids it", verdict.rule->url,
                    place_format(&arena, &verdict.rule->place));
    if (verdict.reason)
        return fail(error, "the proxy's policy has no rule for it; add `%.*s` under `allow`",
                    SLICE_ARGS(url));
    return ssh_login_check_limits(profile, &parsed.origin.host, error) &&
           (host_parse(alias, &other) || ssh_login_check_limits(profile, &other, error));
}
