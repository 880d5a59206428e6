#include "conf/load.h"

#include "base/sandbox_network.h"
#include "base/system.h"
#include "conf/judging/matcher_index.h"
#include "conf/layers.h"
#include "conf/loading/budget.h"
#include "conf/loading/loader.h"
#include "conf/loading/secrets.h"
#include "conf/model/locations.h"
#include "conf/profiles.h"
#include "conf/top_level.h"

#include <stdlib.h>

enum {
    DEFAULT_DRAIN_MS = 30 * SECONDS,
    DEFAULT_ANSWER_TIMEOUT_MS = 5 * MINUTES,
    DEFAULT_MEMORY = 1 << 30,
};

static struct policy *policy_with_defaults(void) {
    struct policy *policy = memory_new(sizeof *policy);
    struct arena *arena = &policy->arena;
    policy->credentials_by_host = matcher_new();
    policy->empty_profile = (struct profile){.name = "", .matcher = matcher_new()};
    policy->vault.identity = "";
    policy->drain_ms = DEFAULT_DRAIN_MS;
    policy->approvals.timeout_ms = DEFAULT_ANSWER_TIMEOUT_MS;
    policy->memory = DEFAULT_MEMORY;
    vector_push(arena, &policy->listen,
                ((struct listen_address){.endpoint = {loopback_v4, SANDBOX_PROXY_PORT}}));
    vector_push(arena, &policy->networks, (struct network){.name = "sandbox"});
    return policy;
}

static void read_policy(struct loader *loader) {
    const struct policy_source *source = loader->source;
    const char *name = source->name ? arena_format(loader->arena, "%s", source->name) : "policy";
    loader->policy->path = source->path ? arena_format(loader->arena, "%s", source->path) : NULL;
    loader->layer = (struct policy_layer){name, source->path, source->text, LAYER_USER};
    loader->root = document_parse(&loader->scratch, name, source->text, loader->error);
    if (!keep_going(loader, loader->root != NULL))
        return;
    keep_going(loader, read_mapping(loader, loader->root, "the policy", policy_keys, loader->policy));
    keep_going(loader, policy_layers_begin(loader));
    if (loader->root->kind == NODE_MAPPING || loader->root->kind == NODE_EMPTY)
        keep_going(loader, read_all_profiles(loader, loader->root));
    if (!loader->problems.count)
        keep_going(loader, secrets_finish(loader));
    budget_share_among_secrets(loader->policy);
}

static int compare_lines(const void *first, const void *second) {
    const struct problem *a = first;
    const struct problem *b = second;
    return a->line == b->line ? strverscmp(a->text, b->text) : a->line < b->line ? -1 : 1;
}

struct policy *policy_load_with_problems(const struct policy_source *source, struct arena *arena,
                                         string_vector *problems) {
    struct policy *policy = policy_with_defaults();
    struct loader loader = {
        .policy = policy, .arena = &policy->arena, .source = source, .error = &(struct error){""}};
    read_policy(&loader);
    if (loader.problems.count) {
        qsort(loader.problems.items, loader.problems.count, sizeof(struct problem), compare_lines);
        policy_free(policy);
        policy = NULL;
    }
    vector_each (problem, &loader.problems)
        vector_push(arena, problems, arena_format(arena, "%s", problem->text));
    loader_free(&loader);
    return policy;
}

struct policy *policy_load(const struct policy_source *source, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    string_vector problems = {0};
    struct policy *policy = policy_load_with_problems(source, &arena, &problems);
    if (problems.count)
        error_set(error, "%s%s", problems.items[0],
                  problems.count > 1 ? " (`credproxy check` lists this and more)" : "");
    return policy;
}

void policy_add_default_paths(struct policy *policy) {
    struct locations defaults = location_defaults(&policy->arena);
    policy->audit = policy->audit ? policy->audit : defaults.audit;
    policy->control = policy->control ? policy->control : defaults.control;
    policy->state = policy->state ? policy->state : defaults.state;
}

struct policy *policy_open(const char *path, bool is_required, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    struct policy_source source = {0};
    struct policy *policy =
        policy_source_read(&arena, path, is_required, &source, error) ? policy_load(&source, error) : NULL;
    if (policy)
        policy_add_default_paths(policy);
    return policy;
}

void policy_free(struct policy *policy) {
    if (!policy)
        return;
    vector_each (profile, &policy->profiles)
        matcher_free((*profile)->matcher);
    matcher_free(policy->credentials_by_host);
    matcher_free(policy->empty_profile.matcher);
    table_free(&policy->profiles_by_name);
    table_free(&policy->profiles_by_namespace);
    table_free(&policy->secrets_by_name);
    arena_free(&policy->arena);
    free(policy);
}

void policy_cleanup(struct policy **policy) {
    policy_free(*policy);
}
