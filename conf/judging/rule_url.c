#include "conf/judging/rule_url.h"

#include "conf/judging/normalization.h"

static const char *check_segments(struct slice path) {
    char scratch[URL_LIMIT];
    struct slice segments = normalization_apply(path, 0, scratch);
    if (segments_have_dot_segment(segments))
        return "a rule's path may not have a . or .. segment";
    for (size_t count = 0; segments.length; count++) {
        struct slice segment = slice_take_until(&segments, 0);
        if (!segment.length)
            return "a rule's path may not have doubled slashes";
        if (slice_has(segment, '*') && segment.length > 1)
            return "* in a path stands for one whole segment; a rule covers all below its path already";
        if (count == RULE_SEGMENT_LIMIT)
            return "a rule's path may have at most 64 segments";
    }
    return NULL;
}

static const char *check_tunnel(const struct rule *rule, enum rule_effect effect,
                                const struct rule_url *parsed) {
    const struct url *url = &parsed->url;
    if (rule->is_passthrough && url->origin.scheme != SCHEME_HTTPS)
        return "`tls: passthrough` goes only with an https:// URL";
    if (rule->certificate && (rule->is_passthrough || url->origin.scheme != SCHEME_HTTPS))
        return "a client certificate goes only with an https:// URL whose TLS the proxy ends";
    if (rule->body && (rule->is_passthrough || url->origin.scheme == SCHEME_TCP))
        return "the proxy reads no body in a tunnel, so the rule can have no git, graphql or mcp";
    if (rule->is_passthrough && (rule->credential || rule->methods.count || url->path.length > 1))
        return "with `tls: passthrough` the proxy sees no request, so the rule can have no secret, path or "
               "methods";
    if (url->origin.scheme != SCHEME_TCP)
        return NULL;
    if (rule->credential || rule->methods.count)
        return "the proxy does not read what passes over tcp://, so the rule can have no secret or methods";
    return parsed->is_wildcard && effect == RULE_ALLOW ? "a tcp:// rule needs one host, with no *" : NULL;
}

const char *rule_url_parse(struct arena *scratch, const struct rule *rule, enum rule_effect effect,
                           struct rule_url *parsed) {
    char *text = arena_format(scratch, "%s", rule->url);
    char *host = strstr(text, "://") + 3;
    parsed->is_wildcard = strncmp(host, "*.", 2) == 0;
    if (parsed->is_wildcard)
        host[0] = 'x';
    if (memchr(host, '*', strcspn(host, "/")))
        return "* in a host must be the whole first label, as in *.example.com";
    if (strncasecmp(text, "ws://", 5) == 0 || strncasecmp(text, "wss://", 6) == 0)
        return "a WebSocket starts as an HTTP request; write https:// for wss://, and http:// for ws://";
    if (strncasecmp(text, "http", 4) != 0 && strncasecmp(text, "tcp", 3) != 0)
        return "a URL must start with https:// or http://; for another protocol write tcp://HOST:PORT";
    const char *problem = url_parse_any(slice_of(text), &parsed->url);
    if (problem)
        return problem;
    if (parsed->is_wildcard && parsed->url.origin.host.length < 2)
        return "* in a host needs a domain behind it, as in *.example.com";
    if (parsed->url.query.length)
        return "a rule matches no query; end its URL before the ?";
    problem = check_segments(parsed->url.path);
    return problem ? problem : check_tunnel(rule, effect, parsed);
}
