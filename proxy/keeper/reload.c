#include "proxy/keeper/reload.h"

#include "base/file.h"
#include "conf/load.h"
#include "conf/policy_edit.h"
#include "proxy/common/audit_file.h"
#include "proxy/keeper/audit_event.h"
#include "proxy/keeper/control_socket.h"
#include "proxy/keeper/listen_sockets.h"
#include "proxy/keeper/questions.h"
#include "proxy/keeper/secrets/store.h"
#include "proxy/keeper/sessions.h"
#include "proxy/keeper/takeover.h"
#include "proxy/keeper/worker_setup.h"

#include <malloc.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define OLD_POLICY_STAYS "the old policy stays in use"

static bool is_open_at(int file, const char *path) {
    struct stat held;
    struct stat named;
    return path && fstat(file, &held) == 0 &&
           (strcmp(path, AUDIT_TO_OUTPUT) == 0 ? fstat(STDOUT_FILENO, &named) : stat(path, &named)) == 0 &&
           file_is_same(&held, &named);
}

static bool follow_audit_path(struct keeper *keeper, const char *path, struct error *error) {
    if (is_open_at(keeper->audit.descriptor, path))
        return true;
    int log = audit_file_open(path, keeper->audit.descriptor < 0, error);
    if (log < 0)
        return false;
    audit_file_use(&keeper->audit, log);
    worker_setup_send_audit_file(keeper);
    return true;
}

void reload_audit_file(struct keeper *keeper) {
    static bool is_failing;
    struct error error;
    bool was_failing = is_failing;
    if ((is_failing = !follow_audit_path(keeper, keeper->policy->audit, &error)) && !was_failing)
        log_line("%s; the old file stays in use", error.text);
}

static bool same_text(const char *a, const char *b) {
    return slice_equals(slice_of(a), slice_of(b));
}

static const char *find_fixed_change(const struct policy *old, const struct policy *new) {
    bool is_same = old->listen.count == new->listen.count;
    for (size_t i = 0; is_same && i < old->listen.count; i++) {
        const struct listen_address *a = &old->listen.items[i];
        const struct listen_address *b = &new->listen.items[i];
        is_same = listen_endpoints_equal(&a->endpoint, &b->endpoint) && a->is_anonymous == b->is_anonymous &&
                  same_text(a->profile, b->profile) && !a->certificate == !b->certificate;
    }
    if (!is_same)
        return "listen";
    if (!listen_endpoints_equal(&old->metrics, &new->metrics))
        return "metrics";
    if (!same_text(old->control, new->control))
        return "control";
    return old->workers == new->workers ? NULL : "workers";
}

static bool check_changes(const struct keeper *keeper, const struct policy *new, struct error *error) {
    if (keeper->is_private && new->audit && !policy_audit_path(new))
        return fail(error, "`audit: \"-\"` is for `credproxy serve`, since a sandbox's own proxy has no "
                           "standard output; name a file, or use --proxy");
    if (!keeper->policy)
        return true;
    const char *key = keeper->is_private ? NULL : find_fixed_change(keeper->policy, new);
    key = same_text(keeper->policy->state, new->state) ? key : "state";
    return !key || fail(error, "a change to `%s` takes a restart", key);
}

/* For two loads of one text. The worker and its pools know credentials by their numbers. */
static bool have_same_credentials(const struct policy *old, const struct policy *new) {
    bool is_same =
        old->credentials.count == new->credentials.count && old->findings.count == new->findings.count;
    for (size_t i = 0; is_same && i < old->findings.count; i++)
        is_same = same_text(old->findings.items[i], new->findings.items[i]);
    return is_same;
}

static bool load(struct keeper *keeper, const struct policy_source *source, bool only_grants_differ,
                 struct error *error) {
    struct keeper_config config = KEEPER_CONFIG_NONE;
    if (!(config.policy = policy_load(source, error)) ||
        (keeper->node && !cluster_node_adopt_policy(keeper->node, keeper->policy, config.policy, error)) ||
        !keeper_config_complete(&config, source, keeper->is_private, error) ||
        !check_changes(keeper, config.policy, error) ||
        !follow_audit_path(keeper, config.policy->audit, error)) {
        policy_free(config.policy);
        keeper_config_free(&config);
        return false;
    }
    only_grants_differ = only_grants_differ && have_same_credentials(keeper->policy, config.policy);
    keeper_config_free(&keeper->config);
    keeper->config = config;
    keeper->policy = config.policy;
    keeper->config_serial++;
    secret_store_use_policy(keeper->secrets, config.policy, only_grants_differ);
    worker_setup_send_policy(keeper, only_grants_differ);
    questions_review(keeper);
    if (!keeper->is_private)
        malloc_trim(0);
    return true;
}

static bool load_offered_or_kept(struct keeper *keeper, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    struct policy_source source = {0};
    if (cluster_node_read_offer(keeper->node, &arena, &source, error) && load(keeper, &source, false, error))
        return true;
    if (access(keeper->node->kept, F_OK) < 0)
        return false;
    keeper->reload_failure = *error;
    error_add_context(&keeper->reload_failure, OLD_POLICY_STAYS);
    log_line("%s", keeper->reload_failure.text);
    return policy_source_read(&arena, keeper->node->kept, true, &source, error) &&
           load(keeper, &source, false, error);
}

bool reload_first(struct keeper *keeper, const struct policy_source *source, struct error *error) {
    keeper->started = keeper->loaded = time(NULL);
    return keeper->node ? load_offered_or_kept(keeper, error) : load(keeper, source, false, error);
}

/* The presets look again even for a grant, since that is also how they come by their files and guarded paths.
 */
static bool unpack_source(const struct keeper *keeper, struct arena *arena, struct policy_source *source,
                          struct error *error) {
    if (!policy_source_unpack(arena, keeper->config.source, source, error))
        return false;
    source->has_findings = false;
    source->findings = (string_vector){0};
    return true;
}

/* A node's retired proxy follows what its successor has kept, since its own view of the offer may be older.
 */
static bool read_again(const struct keeper *keeper, struct arena *arena, struct policy_source *source,
                       struct error *error) {
    if (keeper->node && !keeper->handover)
        return cluster_node_read_offer(keeper->node, arena, source, error);
    return !source->path || policy_source_read(arena, source->path, true, source, error);
}

static bool load_again(struct keeper *keeper, bool reads_file, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    struct policy_source source;
    if (!unpack_source(keeper, &arena, &source, error) ||
        (reads_file && !read_again(keeper, &arena, &source, error)))
        return false;
    source.grants = sessions_list_grants(keeper, &arena);
    return load(keeper, &source, !reads_file, error);
}

bool reload_grants(struct keeper *keeper, struct error *error) {
    return load_again(keeper, false, error);
}

bool reload_with_rule(struct keeper *keeper, const char *profile, const char *rule, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    struct policy_source source;
    if (!unpack_source(keeper, &arena, &source, error) ||
        !policy_text_add_rule(&arena, &source.text, profile, rule, error))
        return false;
    source.grants = sessions_list_grants(keeper, &arena);
    return load(keeper, &source, true, error);
}

bool reload_quietly(struct keeper *keeper, struct error *error) {
    return load_again(keeper, true, error);
}

bool reload_from_file(struct keeper *keeper, struct error *error) {
    reload_audit_file(keeper); /* the log must rotate even if the policy has an error */
    bool is_loaded = load_again(keeper, true, error) || fail_within(error, OLD_POLICY_STAYS);
    keeper->reload_failure = is_loaded ? (struct error){""} : *error;
    worker_setup_send_reload_state(keeper);
    audit_event(keeper, "reload", NULL,
                (struct event_detail[]){{"status", is_loaded ? SLICE("success") : SLICE("error")}, {0}});
    if (!keeper->is_private)
        log_line("%s", is_loaded ? "the policy is reloaded" : error->text);
    if (!is_loaded)
        return false;
    keeper->loaded = time(NULL);
    cluster_node_keep_policy(keeper->node, &keeper->config);
    sessions_send_guarded_paths(keeper);
    sessions_end_unpermitted(keeper);
    if (keeper->control_socket >= 0)
        control_socket_set_mode(keeper->policy);
    takeover_tell(keeper, &(struct control_message){CONTROL_RELOAD});
    reload_fetch_ahead(keeper);
    return true;
}

void reload_if_offered(struct keeper *keeper) {
    struct error logged;
    if (keeper->node && keeper->is_ready && !keeper->handover && !keeper->is_draining &&
        cluster_node_has_offer(keeper->node, keeper->reload_failure.text[0]))
        reload_from_file(keeper, &logged);
}

void reload_fetch_ahead(struct keeper *keeper) {
    vector_each (secret, &keeper->policy->secrets)
        if ((*secret)->is_for_worker && !keeper->is_private)
            secret_store_request(keeper->secrets, *secret, "");
}
