#include "proxy/keeper/offer.h"

#include "base/file.h"
#include "conf/judging/matcher.h"
#include "conf/judging/rule_url.h"
#include "conf/judging/scope.h"
#include "conf/load.h"
#include "conf/model/locations.h"
#include "conf/policy_edit.h"
#include "conf/presets/presets.h"
#include "proxy/keeper/reload.h"
#include "proxy/keeper/session.h"

#include <stdlib.h>
#include <unistd.h>

/* With no policy, the rule starts the user's own default one. */
static const char *find_writable_policy(struct arena *arena, const struct policy *policy) {
    if (!policy->path) {
        string_vector defaults = location_policies(arena);
        return defaults.count > 1 ? defaults.items[0] : NULL;
    }
    struct stat status;
    AUTO_FREE char *path = realpath(policy->path, NULL);
    bool is_writable = path && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                       access(path, W_OK) == 0 && (status.st_uid == geteuid() || geteuid() == 0) &&
                       access(path_parent(arena, path), W_OK) == 0;
    return is_writable ? arena_format(arena, "%s", path) : NULL;
}

/* A rule for one host outranks those with a wildcard, so it could take requests away from a rule that asks or
 * checks. And a path must have nothing that means more in a rule, or in YAML, than it does in a request. */
static const char *compose_rule(struct arena *arena, const struct matcher *matcher, const char *method,
                                const struct url *url, bool is_narrow) {
    AUTO_BUFFER struct buffer text = {0};
    origin_append(&url->origin, &text);
    buffer_append(&text, is_narrow ? url->path : SLICE(""));
    struct rule_url parsed;
    if (matcher_lists_origin(matcher, &url->origin, true) ||
        !slice_is_word(buffer_slice(&text), "/:[]-._~@%+=,") ||
        rule_url_parse(arena, &(struct rule){.url = buffer_string(&text)}, RULE_ALLOW, &parsed))
        return NULL;
    return is_narrow
               ? arena_format(arena, "{\"url\": \"%s\", \"methods\": [\"%s\"]}", buffer_string(&text), method)
               : arena_format(arena, "\"%s\"", buffer_string(&text));
}

struct offer offer_make(struct arena *arena, struct keeper *keeper, const struct held_request *request,
                        const char *text) {
    struct slice tenant = slice_of(request->tenant);
    const struct session *sandbox = session_find(keeper, tenant);
    const struct stored_token *token = table_get(&keeper->tokens.by_tenant, NULL, tenant);
    struct slice profile_name = slice_of(sandbox ? sandbox->profile : token ? token->profile : NULL);
    const struct profile *profile = sandbox || token ? policy_profile(keeper->policy, profile_name) : NULL;
    struct url url;
    if (!request->is_unlisted || !profile || url_parse_any(slice_of(text), &url) ||
        !scope_may_be_asked(&url.origin))
        return (struct offer){0};
    /* Where the policy allows a part of a site, the rest was left out on purpose. */
    bool is_narrow = matcher_lists_origin(profile->matcher, &url.origin, false);
    if (is_narrow && (request->has_cut_url || strcmp(request->method, SCOPE_ANY_METHOD) == 0))
        return (struct offer){0};
    AUTO_BUFFER struct buffer scope = {0};
    if (is_narrow)
        scope_append_request(slice_of(request->method), &url, &scope);
    else
        scope_append_origin(&url, &scope);
    const char *file = find_writable_policy(arena, keeper->policy);
    return (struct offer){
        .scope = arena_format(arena, "%s", buffer_string(&scope)),
        .has_sandbox = sandbox != NULL,
        .rule = file ? compose_rule(arena, profile->matcher, request->method, &url, is_narrow) : NULL,
        .profile = arena_format(arena, "%s", profile->name),
        .file = file,
    };
}

bool offers_equal(const struct offer *a, const struct offer *b) {
    return slice_equals(slice_of(a->scope), slice_of(b->scope)) &&
           slice_equals(slice_of(a->rule), slice_of(b->rule));
}

const char *offer_describe_always(struct arena *arena, const struct offer *offer, const char *text) {
    struct url url;
    if (!offer->rule || url_parse_any(slice_of(text), &url))
        return "";
    AUTO_BUFFER struct buffer out = {0};
    buffer_append_format(&out, "adds %s to `allow` %s%s%sin ", offer->rule,
                         offer->profile[0] ? "of the profile " : "", offer->profile,
                         offer->profile[0] ? " " : "");
    buffer_append_percent_encoded(&out, slice_of(offer->file), URL_PUNCTUATION);
    const char *preset = url.origin.scheme == SCHEME_HTTPS && offer->rule[0] == '"'
                             ? preset_for_host(host_name(&url.origin.host))
                             : NULL;
    if (preset) /* never written for the user, since it may bring a credential */
        buffer_append_format(&out,
                             "; for all that this service needs, use `preset: %s` there, or --preset %s",
                             preset, preset);
    return arena_format(arena, "%s", buffer_string(&out));
}

/* The file is judged by itself, since the next run may have other flags. */
static bool check_text(struct keeper *keeper, struct slice text, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    struct policy_source source;
    if (!policy_source_unpack(&arena, keeper->config.source, &source, error))
        return false;
    source.text = text;
    source.grants.count = source.allow_flags.count = 0;
    AUTO_POLICY struct policy *policy = policy_load(&source, error);
    return policy != NULL;
}

static bool replace_keeping_mode(const char *path, struct slice text, struct error *error) {
    struct stat old;
    bool existed = stat(path, &old) == 0;
    if (!folder_make_parent(path, S_IRWXU, error) || !file_replace(path, text, error))
        return false;
    return !existed ||
           (chown(path, old.st_uid, old.st_gid) == 0 && chmod(path, old.st_mode & ACCESSPERMS) == 0) ||
           fail(error, "cannot keep its owner and mode: %m");
}

bool offer_write_rule(struct keeper *keeper, const struct offer *offer, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer content = {0};
    bool is_read = file_require_regular(offer->file, error) &&
                   (keeper->policy->path ? file_read : file_read_optional_text)(
                       offer->file, POLICY_SIZE_LIMIT, &content, error);
    struct slice text = buffer_slice(&content);
    return (is_read && policy_text_add_rule(&arena, &text, offer->profile, offer->rule, error) &&
            check_text(keeper, text, error) && replace_keeping_mode(offer->file, text, error) &&
            reload_with_rule(keeper, offer->profile, offer->rule, error)) ||
           fail_within(error, "cannot add the rule to %s", offer->file);
}
