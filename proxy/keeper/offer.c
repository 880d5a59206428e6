#include "proxy/keeper/offer.h"

#include "base/file.h"
#include "conf/judging/judge.h"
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
 * checks. A rule for a path covers those below it, where a rule that reads bodies keeps other methods out. */
static bool could_lift_a_limit(const struct matcher *matcher, const struct url *url, bool is_narrow) {
    return matcher_lists_origin(matcher, &url->origin, true) ||
           matcher_denies_elsewhere(matcher, &url->origin) ||
           matcher_reads_bodies_at(matcher, &url->origin) || (is_narrow && url->path.length <= 1);
}

/* A path must have nothing that means more in a rule, or in YAML, than it does in a request. */
static const char *compose_rule(struct arena *arena, const struct matcher *matcher, const char *method,
                                const struct url *url) {
    bool is_narrow = matcher_lists_origin(matcher, &url->origin, false);
    AUTO_BUFFER struct buffer text = {0};
    origin_append(&url->origin, &text);
    buffer_append(&text, is_narrow ? url->path : SLICE(""));
    struct rule_url parsed;
    if (could_lift_a_limit(matcher, url, is_narrow) || !slice_is_word(buffer_slice(&text), "/:[]-._~@%+=,") ||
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
    const char *file = keeper->node ? NULL : find_writable_policy(arena, keeper->policy);
    return (struct offer){
        .scope = arena_format(arena, "%s", buffer_string(&scope)),
        .has_sandbox = sandbox != NULL,
        .rule = file ? compose_rule(arena, profile->matcher, request->method, &url) : NULL,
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
    if (offer->rule[0] == '{')
        buffer_append(&out, SLICE(", which also covers every path below that one"));
    const char *preset = url.origin.scheme == SCHEME_HTTPS && offer->rule[0] == '"'
                             ? preset_for_host(host_name(&url.origin.host))
                             : NULL;
    if (preset) /* never written for the user, since it may bring a credential */
        buffer_append_format(&out,
                             "; for all that this service needs, use `preset: %s` there, or --preset %s",
                             preset, preset);
    return arena_format(arena, "%s", buffer_string(&out));
}

static struct policy *load_text(struct keeper *keeper, struct slice text, bool has_flags,
                                struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    struct policy_source source;
    if (!policy_source_unpack(&arena, keeper->config.source, &source, error))
        return NULL;
    source.text = text;
    source.grants.count = 0;
    source.allow_flags.count = has_flags ? source.allow_flags.count : 0;
    return policy_load(&source, error);
}

/* The offer came from the policy in use, and the file may have been edited since. */
static bool check_file(struct keeper *keeper, const struct offer *offer, const char *method,
                       const char *url_text, struct slice text, bool *has_rule, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_POLICY struct policy *policy = load_text(keeper, text, true, error);
    struct url url;
    if (!policy || !policy_require_profile(policy, slice_of(offer->profile), error))
        return false;
    url_parse_any(slice_of(url_text), &url);
    const struct matcher *matcher = policy_profile(policy, slice_of(offer->profile))->matcher;
    struct verdict verdict = judge_offline(matcher, slice_of(method), &url);
    *has_rule = !verdict.reason && !verdict.rule->asks && rule_only_allows(verdict.rule);
    return *has_rule ||
           slice_equals(slice_of(compose_rule(&arena, matcher, method, &url)), slice_of(offer->rule)) ||
           fail(error, "its rules for that host have changed since it was read; run `credproxy reload`");
}

static bool write_and_load(struct keeper *keeper, const struct offer *offer, struct slice old,
                           struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    struct slice text = old;
    /* The new text is judged by itself, since the next run may have other flags. */
    AUTO_POLICY struct policy *policy =
        policy_text_add_rule(&arena, &text, offer->profile, offer->rule, error)
            ? load_text(keeper, text, false, error)
            : NULL;
    if (!policy || !folder_make_parent(offer->file, S_IRWXU, error) ||
        !file_replace_alike(offer->file, text, error))
        return false;
    if (reload_with_rule(keeper, offer->profile, offer->rule, error))
        return true;
    struct error undoing;
    return !file_replace_alike(offer->file, old, &undoing) &&
           fail_within(error, "the rule stays in the file");
}

bool offer_write_rule(struct keeper *keeper, const struct offer *offer, const char *method, const char *url,
                      struct error *error) {
    AUTO_BUFFER struct buffer content = {0};
    bool has_rule = false;
    return (file_require_regular(offer->file, error) &&
            (keeper->policy->path ? file_read : file_read_optional_text)(offer->file, POLICY_SIZE_LIMIT,
                                                                         &content, error) &&
            check_file(keeper, offer, method, url, buffer_slice(&content), &has_rule, error) &&
            (has_rule ? reload_with_rule(keeper, offer->profile, offer->rule, error)
                      : write_and_load(keeper, offer, buffer_slice(&content), error))) ||
           fail_within(error, "cannot add the rule to %s", offer->file);
}
