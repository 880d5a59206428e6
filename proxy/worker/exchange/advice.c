#include "proxy/worker/exchange/advice.h"

#include "base/address_class.h"
#include "base/sandbox_network.h"
#include "conf/judging/guard.h"
#include "conf/judging/matcher.h"
#include "proxy/worker/tenant/destination.h"

enum {
    SUGGESTED_PATH_LIMIT = 300
};

/* The suggestion stops at the first segment with odd characters, since an operator will paste it into a shell
 * or a policy. */
static void suggest_path(struct advice *advice, const struct url *url) {
    origin_append(&url->origin, &advice->rule);
    struct slice rest = slice_skip(slice_first(url->path, SUGGESTED_PATH_LIMIT), url->path.length > 0);
    for (size_t count = 0; rest.length && count < RULE_SEGMENT_LIMIT; count++) {
        struct slice segment = slice_take_until(&rest, '/');
        if (!slice_is_word(segment, "-._@%+=") || (!rest.length && url->path.length > SUGGESTED_PATH_LIMIT))
            return;
        buffer_append_format(&advice->rule, "/%.*s", SLICE_ARGS(segment));
    }
}

static bool is_metadata(const struct origin *origin) {
    return origin->host.is_address
               ? address_classify(&origin->host.address) == ADDRESS_METADATA
               : guard_judge_unresolved(&(struct rule){0}, origin) == REASON_METADATA_ADDRESS;
}

/* For an origin that has no rule at all. Some hosts mean something else inside than they would in a rule. */
static void suggest_origin(struct advice *advice, const struct origin *origin) {
    const struct host *host = &origin->host;
    bool is_web_address = host->is_address && sandbox_is_web_address(&host->address);
    struct buffer *why = &advice->why;
    if (is_metadata(origin))
        buffer_append(why, SLICE(", and none can, since it is a cloud's metadata service"));
    else if (destination_is_own(host))
        buffer_append_format(
            why,
            "; for a server in the sandbox, connect without the proxy (NO_PROXY), and for one "
            "on the host use --host-port %u",
            origin->port);
    else if (strcmp(host->name, SANDBOX_PROXY_NAME) == 0 ||
             (host->is_address && address_equals(&host->address, &sandbox_proxy_address)))
        buffer_append_format(why, "; that is the proxy, which takes requests for other hosts on port %d",
                             SANDBOX_PROXY_PORT);
    else if (is_web_address && origin->scheme == SCHEME_TCP)
        buffer_append_format(
            why, "; to allow it, add the rule tcp://HOST:%u, with the name that was looked up", origin->port);
    else if (is_web_address)
        buffer_append(why, SLICE("; that address stands for many hosts, so the program must send the name"));
    else
        origin_append(origin, &advice->rule);
}

static void advise_on_url(struct advice *advice, const struct tenant *tenant, const struct attempt *attempt) {
    struct origin origin = attempt->url->origin;
    buffer_append_format(&advice->why, "no rule%s%s allows it",
                         tenant->profile_name[0] ? " of the profile " : "", tenant->profile_name);
    if (!matcher_judge_origin(tenant->profile->matcher, &origin).reason) {
        suggest_path(advice, attempt->url);
        return;
    }
    /* A CONNECT does not say what it will carry. On a port that is unusual for the web, only a tcp:// rule is
     * sure to work. */
    if (slice_equals(attempt->method, SLICE("CONNECT")) && origin.port != 80 && origin.port != 443 &&
        origin.port != 8443)
        origin.scheme = SCHEME_TCP;
    suggest_origin(advice, &origin);
}

static void advise_on_other_protocol(struct advice *advice, const struct profile *profile,
                                     struct origin origin) {
    const struct matcher *matcher = profile->matcher;
    struct verdict verdict =
        matcher_judge_origin(matcher, &(struct origin){SCHEME_HTTPS, origin.port, origin.host});
    if (verdict.reason)
        verdict = matcher_judge_origin(matcher, &(struct origin){SCHEME_HTTP, origin.port, origin.host});
    buffer_append(&advice->why, slice_of(reasons[REASON_NOT_HTTP].cause));
    if (verdict.reason || verdict.rule == profile->learn_rule || verdict_is_unlisted(verdict)) {
        suggest_origin(advice, &origin);
        return;
    }
    /* A policy cannot have both an HTTP rule and a tcp:// rule for one port, so the advice is to replace it.
     */
    buffer_append_format(&advice->why, "; to allow it, replace %s with ", verdict.rule->url);
    origin_append(&origin, &advice->why);
}

static void advise_on_method(struct advice *advice, const struct attempt *attempt, const char *named) {
    if (!attempt->rule->is_from_preset) {
        buffer_append_format(&advice->why, "to allow it, add %.*s to the methods of %s",
                             SLICE_ARGS(attempt->method), named);
    } else {
        buffer_append_format(
            &advice->why, "the preset's rule %s does not take %.*s, and another rule would add no credential",
            named, SLICE_ARGS(attempt->method));
        suggest_path(advice, attempt->url);
    }
}

static void advise_on_address(struct advice *advice, const struct rule *rule, const char *named,
                              const char *address) {
    const char *quote = strchr(address, ':') ? "\"" : ""; /* YAML needs quotes around an IPv6 address */
    AUTO_FREE char *key = memory_format("`addresses: [%s%s%s]`", quote, address, quote);
    if (rule->place.line)
        buffer_append_format(&advice->why, "; to allow it, add %s to %s", key, named);
    else
        buffer_append_format(&advice->why,
                             "; to allow it, write a rule with %s in the policy, in place of %s", key,
                             rule->place.file);
}

static void state_cause(struct advice *advice, enum reason reason, struct slice detail) {
    if (reason == REASON_BUDGET_SPENT) /* without the amounts, so that repeats are alike */
        detail = slice_take_until(&detail, ':');
    buffer_append_format(&advice->why, "%s%s%.*s", reasons[reason].cause, detail.length ? ": " : "",
                         SLICE_ARGS(detail));
}

void advice_compose(struct advice *advice, const struct tenant *tenant, const struct attempt *attempt,
                    enum reason reason, const char *detail) {
    AUTO_ARENA struct arena arena = {0};
    const struct rule *rule = attempt->rule;
    const char *named =
        rule ? arena_format(&arena, "%s (%s)", rule->url, place_format(&arena, &rule->place)) : "";
    struct url dialled;
    if (reason == REASON_NO_RULE && attempt->url) {
        advise_on_url(advice, tenant, attempt);
    } else if (reason == REASON_NO_RULE) {
        buffer_append_format(&advice->why, "no rule can allow it%s%s", detail ? ": " : "",
                             detail ? detail : "");
    } else if (reason == REASON_NOT_HTTP && attempt->subject.length &&
               !url_parse_any(attempt->subject, &dialled)) {
        advise_on_other_protocol(advice, tenant->profile, dialled.origin);
    } else if (reason == REASON_DENY_RULE) {
        buffer_append_format(&advice->why, "the deny rule %s forbids it", named);
    } else if (reason == REASON_TELEMETRY && rule) { /* the launcher folds these by their hosts */
        struct slice rest = slice_of(strstr(rule->url, "://") + strlen("://"));
        state_cause(advice, reason, slice_take_until(&rest, '/'));
    } else if ((reason == REASON_METHOD || reason == REASON_UPGRADE) && rule && rule->refuses_websocket) {
        buffer_append_format(&advice->why,
                             "%s is only for reading; for more, its preset needs `write` access and a key",
                             named);
    } else if (reason == REASON_METHOD && rule) {
        advise_on_method(advice, attempt, named);
    } else if (rule && detail && (reason == REASON_NON_PUBLIC_ADDRESS || reason == REASON_PLAINTEXT_SECRET)) {
        buffer_append(&advice->why, slice_of(reasons[reason].cause));
        advise_on_address(advice, rule, named, detail);
    } else {
        state_cause(advice, reason, slice_of(detail));
    }
    if (reason == REASON_WITHHELD)
        suggest_path(advice, attempt->url);
}

void advice_free(struct advice *advice) {
    buffer_free(&advice->why);
    buffer_free(&advice->rule);
}
