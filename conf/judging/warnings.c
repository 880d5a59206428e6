#include "conf/judging/warnings.h"

#include "base/file.h"
#include "base/spelling.h"
#include "conf/judging/matcher.h"
#include "conf/judging/overlap.h"
#include "conf/judging/rule_url.h"
#include "conf/model/locations.h"

#include <grp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct review {
    struct arena *arena;
    struct table seen;
    string_vector warnings;
};

PRINTF_LIKE(3) static void warn(struct review *review, const struct place *place, const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    AUTO_FREE char *line = memory_format("%s: warning: %s", place_format(review->arena, place), text);
    if (table_get(&review->seen, NULL, slice_of(line)))
        return;
    table_put(&review->seen, NULL, slice_of(line), review);
    vector_push(review->arena, &review->warnings, arena_format(review->arena, "%s", line));
}

/* Judges one request that stands for all that the rule matches. Each "*" becomes "_", which in practice only
 * another wildcard matches. */
static struct verdict judge_example(struct arena *arena, const struct profile *profile,
                                    const struct rule *rule, const char *method) {
    char *text = arena_format(arena, "%s", rule->url);
    for (char *star = text; (star = strchr(star, '*'));)
        *star = '_';
    struct url url;
    url_parse_any(slice_of(text), &url);
    struct verdict tunnel = matcher_judge_tunnel(profile->matcher, &url.origin);
    return tunnel.reason != REASON_NO_RULE || url.origin.scheme == SCHEME_TCP
               ? tunnel
               : matcher_judge(profile->matcher, slice_of(method), &url);
}

static void review_allow_rule(struct review *review, const struct profile *profile, const struct rule *rule) {
    AUTO_ARENA struct arena scratch = {0};
    struct verdict refusal = {0};
    bool can_match = false;
    for (size_t i = 0; i < rule->methods.count || i == 0; i++) {
        refusal =
            judge_example(&scratch, profile, rule, rule->methods.count ? rule->methods.items[i] : "ANY");
        can_match |= refusal.reason != REASON_DENY_RULE && refusal.reason != REASON_TRACE;
    }
    if (!can_match && refusal.rule)
        warn(review, &rule->place, "this rule can never match: the deny rule on line %u covers it",
             refusal.rule->place.line);
    else if (!can_match)
        warn(review, &rule->place, "this rule can never match: its methods are never passed on");
    else if (rule->covered_by)
        warn(review, &rule->place, "this rule can never match: the one on line %u takes all its requests",
             rule->covered_by->place.line);
    if ((rule->credential || rule->certificate) && strstr(rule->url, "://*."))
        warn(review, &rule->place,
             "whoever controls any name under %s gets its credential; name the hosts if you can", rule->url);
}

/* A rule that only asks is easily taken for an addition to the wider one that has the secret. */
static void review_asking_rule(struct review *review, const struct profile *profile,
                               const struct rule *rule) {
    if (!rule->asks || rule->credential || rule->certificate)
        return;
    vector_each (other, &profile->allow) {
        size_t length = strlen((*other)->url);
        if ((*other)->credential && strncasecmp(rule->url, (*other)->url, length) == 0 &&
            (!rule->url[length] || rule->url[length] == '/' || rule->url[length - 1] == '/')) {
            warn(review, &rule->place,
                 "an approved request gets no secret from this rule; to send '%s', name it here too",
                 (*other)->credential->secret->name);
            return;
        }
    }
}

static void review_approver(struct review *review, const struct policy *policy) {
    const char *name = policy->approvals.command.count ? policy->approvals.command.items[0] : NULL;
    const char *program =
        name ? program_find(review->arena, name, location_trusted_path(review->arena)) : NULL;
    if (name && !program)
        warn(review, &(struct place){policy->path}, "there is no program %s for `approvals`", name);
    else if (name && access(program, X_OK) < 0)
        warn(review, &(struct place){policy->path}, "%s cannot be run for `approvals`; try chmod +x", name);
}

static void review_methods(struct review *review, const struct rule *deny, const struct table *allowed) {
    vector_each (method, &deny->methods)
        if (!method_is_known(*method) && !table_get(allowed, NULL, slice_of(*method)))
            warn(review, &deny->place, "'%s' is not a known method, and no allow rule names it%s", *method,
                 spelling_suggest(review->arena, *method, known_methods));
}

static void report_miss(struct review *review, const struct rule *deny, const struct rule_url *parsed,
                        enum overlap overlap) {
    static const char *const misses[] = {
        [OVERLAP_NOTHING] = "no rule allows the host",
        [OVERLAP_HOST] = "no rule allows its scheme and port on",
        [OVERLAP_ORIGIN] = "no rule allows its path on",
        [OVERLAP_PATH] = "no rule for its path allows its methods on",
    };
    /* A deny rule for a whole host, a wildcard or a top folder gets no warning, since it is also a precaution
     * against flags and later rules. */
    struct slice rest = parsed->url.path;
    size_t depth = 0;
    while (slice_take_word(&rest, "/").length)
        depth++;
    if (overlap == OVERLAP_REQUEST || (overlap == OVERLAP_NOTHING && (parsed->is_wildcard || !depth)) ||
        (overlap == OVERLAP_ORIGIN && depth == 1))
        return;
    warn(review, &deny->place, "this deny rule can never match: %s %s%s", misses[overlap],
         parsed->is_wildcard ? "*" : "", parsed->url.origin.host.name + parsed->is_wildcard);
}

/* Deny rules with the same key get no warning if any of them can match. That covers a top-level rule, which
 * is in every profile, and rules that differ only in scheme and port. */
static struct slice group_key(struct arena *arena, const struct rule *deny, struct rule_url *parsed) {
    rule_url_parse(arena, deny, RULE_DENY, parsed);
    const char *key = arena_format(arena, "%s%.*s", parsed->url.origin.host.name + parsed->is_wildcard,
                                   SLICE_ARGS(parsed->url.path));
    vector_each (method, &deny->methods)
        key = arena_format(arena, "%s %s", key, *method);
    return slice_of(key);
}

/* A slip in a deny rule leaves open what was meant to be closed. */
static void review_deny_rules(struct review *review, const struct policy *policy) {
    AUTO_ARENA struct arena scratch = {0};
    AUTO_TABLE struct table methods = {0};
    AUTO_TABLE struct table best_by_group = {0};
    struct overlap_index index = {&scratch};
    struct rule_url parsed;
    vector_each (profile, &policy->profiles) {
        for (size_t i = 0; (*profile)->deny.count && i < (*profile)->allow.count; i++) {
            const struct rule *allow = (*profile)->allow.items[i];
            overlap_index_add(&index, *profile, allow);
            vector_each (method, &allow->methods)
                table_add(&methods, NULL, slice_of(*method), &methods);
        }
        vector_each (rule, &(*profile)->deny) {
            struct slice group = group_key(&scratch, *rule, &parsed);
            table_add(&best_by_group, NULL, group, arena_new(&scratch, sizeof(enum overlap)));
            enum overlap *best = table_get(&best_by_group, NULL, group);
            enum overlap overlap = overlap_of(&index, *profile, *rule);
            *best = overlap > *best ? overlap : *best;
        }
    }
    table_free(&index.table);
    vector_each (profile, &policy->profiles)
        vector_each (rule, &(*profile)->deny) {
            const enum overlap *best = table_get(&best_by_group, NULL, group_key(&scratch, *rule, &parsed));
            review_methods(review, *rule, &methods);
            report_miss(review, *rule, &parsed, *best);
        }
}

static void review_file(struct review *review, const struct place *place, const char *path) {
    struct stat status;
    if (path && stat(path, &status) == 0 && (status.st_mode & S_IROTH))
        warn(review, place, "every user can read %s; run chmod o-r on it", path);
    else if (path && stat(path, &status) == 0 && (status.st_mode & S_IRGRP) &&
             status.st_uid != 0) /* root may share a file with the service's group on purpose */
        warn(review, place, "the whole group can read %s; run chmod 600 on it", path);
}

static void review_profile(struct review *review, const struct policy *policy,
                           const struct profile *profile) {
    const struct rule *pushing = NULL;
    vector_each (rule, &profile->allow) {
        if (!(*rule)->is_from_preset) {
            review_allow_rule(review, profile, *rule);
            review_asking_rule(review, profile, *rule);
        } else if ((*rule)->body && (*rule)->body->kind == BODY_GIT && !(*rule)->refuses_websocket &&
                   !(*rule)->asks) {
            pushing = *rule;
        }
    }
    if (pushing)
        warn(review, &pushing->place,
             "the service's API can move refs too, which `git` does not check; add `access: read`");
    vector_each (group, &profile->groups)
        if (!slice_to_number(slice_of(*group), UINT32_MAX, &(uint64_t){0}) && !getgrnam(*group))
            warn(review, &(struct place){policy->path}, "this machine has no group '%s'", *group);
}

string_vector policy_warnings(const struct policy *policy, struct arena *arena) {
    struct review review = {arena};
    vector_each (secret, &policy->secrets) {
        if (!(*secret)->is_used && (*secret)->place.file)
            warn(&review, &(*secret)->place, "nothing uses the secret '%s'", (*secret)->name);
        if ((*secret)->kind == SECRET_FILE)
            review_file(&review, &(*secret)->place, (*secret)->file);
    }
    const struct place file = {policy->path};
    review_file(&review, &file, policy->vault.token_file);
    review_file(&review, &file, policy->vault.client_key);
    review_file(&review, &file,
                policy->vault.login.method == LOGIN_APPROLE ? policy->vault.login.proof_file : NULL);
    vector_each (listen, &policy->listen)
        review_file(&review, &file, listen->key);
    vector_each (profile, &policy->profiles)
        review_profile(&review, policy, *profile);
    review_deny_rules(&review, policy);
    review_approver(&review, policy);
    table_free(&review.seen);
    return review.warnings;
}
