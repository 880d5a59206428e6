#include "proxy/worker/ingress/target.h"

#include "base/sandbox_network.h"
#include "proxy/common/token.h"
#include "proxy/worker/ingress/token_tenants.h"
#include "proxy/worker/tenant/destination.h"

static void refuse(struct target *target, enum reason reason, const char *detail) {
    target->verdict.reason = reason;
    target->detail = detail;
}

/* False after a refusal. */
static bool accept_syntax(struct target *target, const char *problem) {
    if (problem)
        refuse(target, REASON_MALFORMED, problem);
    return !problem;
}

/* Host may leave the port out. */
static void check_host_header(struct target *target, const struct message *request,
                              const struct origin *origin) {
    struct host host;
    uint16_t port = 0;
    if (request->authority.length &&
        accept_syntax(target, authority_parse(request->authority, &host, &port)) &&
        (!host_equals(&host, &origin->host) || (port && port != origin->port)))
        refuse(target, REASON_HOST_MISMATCH, NULL);
}

static bool is_path(struct slice request_target) {
    return request_target.data[0] == '/';
}

/* Reads a path or an absolute URL; a path leaves the origin alone. */
static bool read_request_target(struct target *target, const struct message *request, struct url *url) {
    return accept_syntax(target, is_path(request->target) ? url_parse_target(request->target, url)
                                                          : url_parse(request->target, url));
}

static void find_in_connection(struct target *target, const struct ingress *ingress,
                               const struct message *request, struct url *url) {
    struct origin origin = ingress->origin;
    uint16_t ignored_port = 0;
    if (!ingress->is_host_fixed && request->authority.length &&
        !accept_syntax(target, authority_parse(request->authority, &origin.host, &ignored_port)))
        return;
    url->origin = origin;
    if (!(target->has_url = read_request_target(target, request, url)))
        return;
    if (url->origin.scheme != origin.scheme || url->origin.port != origin.port ||
        !host_equals(&url->origin.host, &origin.host))
        refuse(target, REASON_HOST_MISMATCH, NULL);
    else
        check_host_header(target, request, &origin);
}

static void find_in_header(struct target *target, const struct field *header, const struct message *request,
                           struct url *url) {
    struct url own;
    target->via = "header";
    if (fields_find(&request->fields, FIELD_FORWARD_TO, header)) {
        refuse(target, REASON_MALFORMED, "there is more than one X-Forward-To");
        return;
    }
    if (!read_request_target(target, request, &own) || !accept_syntax(target, url_parse(header->value, url)))
        return;
    target->has_url = true;
    bool is_own_bare = own.path.length == 1 && !own.query.length;
    if (url->path.length == 1 && !url->query.length) {
        url->path = own.path;
        url->query = own.query;
    } else if (!is_own_bare && (!slice_equals(own.path, url->path) ||
                                (own.query.length && !slice_equals(own.query, url->query)))) {
        refuse(target, REASON_MALFORMED,
               "X-Forward-To has a path or query, so the request's own must be / or the same");
    }
}

static void find_tunnel(struct target *target, const struct message *request, struct url *url) {
    struct origin *origin = &url->origin;
    target->via = "connect";
    if (!accept_syntax(target, authority_parse(request->target, &origin->host, &origin->port)) ||
        !accept_syntax(target,
                       origin->port && !request->has_body ? NULL : "CONNECT needs a port, and no body"))
        return;
    target->has_url = true;
    url->path = url->query = SLICE("");
    struct origin asked = *origin;
    target->verdict = destination_judge_tcp(target->tenant, origin);
    target->kind = target->verdict.reason == REASON_NO_RULE ? TARGET_WEB_CONNECT : TARGET_TUNNEL;
    if (target->kind == TARGET_WEB_CONNECT)
        target->verdict = destination_judge_web(target->tenant, origin);
    if (!target->verdict.reason)
        check_host_header(target, request, &asked);
}

/* "/api.example.com/v1" is https://api.example.com/v1, or http:// if only that has a rule. */
static void find_in_path(struct target *target, const struct message *request, struct url *url) {
    const struct matcher *matcher = target->tenant->profile->matcher;
    struct slice rest = slice_skip(request->target, 1);
    size_t end = 0;
    while (end < rest.length && rest.data[end] != '/' && rest.data[end] != '?')
        end++;
    struct origin plain = {SCHEME_HTTP};
    if (authority_parse(slice_first(rest, end), &plain.host, &plain.port)) {
        refuse(target, REASON_NO_TARGET, NULL);
        return;
    }
    url->origin = (struct origin){SCHEME_HTTPS, plain.port ? plain.port : 443, plain.host};
    plain.port = plain.port ? plain.port : 80;
    struct verdict secure = matcher_judge_origin(matcher, &url->origin);
    if (secure.reason == REASON_NO_RULE || verdict_is_unlisted(secure)) {
        struct verdict insecure = matcher_judge_origin(matcher, &plain);
        if (!insecure.reason && !verdict_is_unlisted(insecure)) {
            url->origin = plain;
        } else if (!slice_has(slice_first(rest, end), '.') && !slice_has(slice_first(rest, end), ':')) {
            refuse(target, REASON_NO_TARGET, NULL);
            return;
        }
    }
    target->via = "base_url";
    target->kind = TARGET_BASE_URL;
    target->has_url = accept_syntax(target, url_parse_target(slice_skip(rest, end), url));
}

static void find_at_proxy(struct target *target, const struct message *request, struct url *url) {
    const struct field *header = fields_find(&request->fields, FIELD_FORWARD_TO, NULL);
    if (slice_equals(request->method, SLICE("CONNECT"))) {
        find_tunnel(target, request, url);
    } else if (header) {
        find_in_header(target, header, request, url);
    } else if (is_path(request->target)) {
        find_in_path(target, request, url);
    } else if ((target->has_url = read_request_target(target, request, url))) {
        check_host_header(target, request, &url->origin);
    }
}

/* A page can make a browser send requests to localhost, or point its own name there. Browsers then send
 * Origin, or that name as Host. */
static bool may_come_from_a_page(const struct ingress *ingress, const struct message *request) {
    const struct field *origin = fields_find(&request->fields, FIELD_ORIGIN, NULL);
    if (ingress->via != VIA_PROXY || !is_path(request->target) || !request->authority.length)
        return origin != NULL;
    struct slice page = origin ? origin->value : SLICE("");
    if (origin &&
        !(slice_take_prefix_any_case(&page, SLICE("http://")) && slice_equals(page, request->authority)))
        return true;
    struct host host;
    uint16_t port = 0;
    return authority_parse(request->authority, &host, &port) ||
           (!host.is_address && strcmp(host.name, "localhost") != 0 &&
            strcmp(host.name, SANDBOX_PROXY_NAME) != 0);
}

/* An image or a link can reach a base URL with no Origin and with our own Host, so browsers are recognised by
 * other fields too. */
static bool is_from_a_browser(const struct message *request) {
    vector_each (field, &request->fields) {
        struct slice value = field->value;
        if (field->kind == FIELD_FROM_BROWSER || (field_names_match(field->name, SLICE("user-agent")) &&
                                                  slice_take_prefix_any_case(&value, SLICE("Mozilla/"))))
            return true;
    }
    return false;
}

/* An SDK that is given a base URL sends the token where it would send its key. */
static struct tenant *take_token_for_key(struct message *request, bool *was_sent) {
    struct tenant *tenant = NULL;
    vector_each (field, &request->fields) {
        struct tenant *found = field->kind == FIELD_CREDENTIAL || token_is_in(field->value)
                                   ? token_tenants_find(field->value)
                                   : NULL;
        *was_sent |= field->kind == FIELD_CREDENTIAL;
        tenant = found ? found : tenant;
        if (found || token_is_in(field->value))
            field->kind = FIELD_PROXY_AUTHORIZATION;
    }
    struct slice rest = request->target;
    struct slice query = slice_skip(request->target, slice_take_until(&rest, '?').length);
    for (struct query_item item; !tenant && query_next(&query, &item);)
        tenant = token_is_in(item.value) ? token_tenants_get(item.value) : NULL;
    return tenant;
}

/* Finds the token's tenant, since each tenant has its own rules. Returns true if a token was sent, valid or
 * not. */
static bool identify(struct target *target, const struct ingress *ingress, struct message *request) {
    bool needs_token = ingress->tenant->access == ACCESS_NONE;
    bool is_base_url = ingress->via == VIA_PROXY && is_path(request->target) &&
                       !fields_find(&request->fields, FIELD_FORWARD_TO, NULL);
    const struct field *authorization =
        needs_token ? fields_find(&request->fields, FIELD_PROXY_AUTHORIZATION, NULL) : NULL;
    bool was_sent = authorization != NULL;
    struct tenant *tenant = is_base_url ? take_token_for_key(request, &was_sent) : NULL;
    if (authorization)
        tenant = token_tenants_find(authorization->value);
    if (tenant && needs_token)
        target->tenant = tenant;
    return was_sent;
}

struct target target_find(const struct ingress *ingress, struct message *request, struct url *url) {
    struct target target = {.tenant = ingress->tenant, .via = ingress_via_name(ingress)};
    bool has_sent_token = identify(&target, ingress, request);
    if (request->target.length > URL_LIMIT)
        refuse(&target, REASON_URL_TOO_LONG, NULL);
    else if (!method_is_valid(request->method))
        refuse(&target, REASON_MALFORMED, "the method is not in upper-case letters");
    else if (ingress->via == VIA_PROXY)
        find_at_proxy(&target, request, url);
    else
        find_in_connection(&target, ingress, request, url);
    /* These override other refusals, which would tell a stranger about the policy. */
    if (!tenant_is_valid(target.tenant))
        refuse(&target, REASON_TOKEN, has_sent_token ? TOKEN_UNKNOWN : NULL);
    else if (target.tenant->access == ACCESS_ANONYMOUS &&
             (may_come_from_a_page(ingress, request) ||
              (target.kind == TARGET_BASE_URL && is_from_a_browser(request))))
        refuse(&target, REASON_BROWSER, NULL);
    return target;
}
