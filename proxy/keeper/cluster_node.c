#include "proxy/keeper/cluster_node.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/system.h"
#include "conf/judging/policy_test.h"
#include "conf/load.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    TURN_CHECK_MS = 200,
    OFFER_RETRY_MS = 30 * SECONDS,
};

/* Each proxy locks the byte whose offset is its generation. */
static bool lock_generation(const struct cluster_node *node, short type) {
    struct flock lock = {.l_type = type, .l_start = (off_t)node->generation, .l_len = 1};
    return fcntl(node->folder, F_OFD_SETLK, &lock) == 0;
}

static bool has_later_generation(const struct cluster_node *node) {
    struct flock later = {.l_type = F_WRLCK, .l_start = (off_t)node->generation + 1};
    return fcntl(node->folder, F_OFD_GETLK, &later) == 0 && later.l_type != F_UNLCK;
}

bool cluster_node_open(struct cluster_node *node, struct error *error) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    AUTO_ARENA struct arena arena = {0};
    const char *folder = path_parent(&arena, node->kept);
    node->stop_signal = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    node->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (node->stop_signal >= 0 && node->folder >= 0 && flock(node->folder, LOCK_SH) == 0 &&
            lock_generation(node, F_RDLCK)) ||
           fail(error, "cannot lock %s: %m", folder);
}

void cluster_node_close(struct cluster_node *node) {
    descriptor_close(&node->stop_signal);
    descriptor_close(&node->folder);
    buffer_free(&node->last_offer);
}

bool cluster_node_await_turn(const struct cluster_node *node) {
    struct pollfd stop = {node->stop_signal, POLLIN};
    for (int pause = 0; poll(&stop, 1, pause) <= 0; pause = TURN_CHECK_MS) {
        if (!has_later_generation(node))
            return true;
        if (!pause)
            log_line("a newer pod serves this node; standing by");
    }
    return false;
}

void cluster_node_give_up_turn(const struct cluster_node *node) {
    lock_generation(node, F_UNLCK);
}

bool cluster_node_has_offer(const struct cluster_node *node, bool was_refused) {
    AUTO_BUFFER struct buffer text = {0};
    struct error ignored; /* the reload reports it */
    if (!file_read(node->offered, POLICY_SIZE_LIMIT, &text, &ignored))
        buffer_clear(&text);
    return !slice_equals(buffer_slice(&text), buffer_slice(&node->last_offer)) ||
           (was_refused && clock_now() > node->last_offer_time + OFFER_RETRY_MS);
}

bool cluster_node_read_offer(struct cluster_node *node, struct arena *arena, struct policy_source *source,
                             struct error *error) {
    buffer_clear(&node->last_offer);
    node->last_offer_time = clock_now();
    if (!policy_source_read(arena, node->offered, true, source, error))
        return false;
    buffer_append(&node->last_offer, source->text);
    source->name = path_last_name(arena, node->offered);
    source->path = node->kept; /* by which a successor, and the node's wrapper, know the policy */
    return true;
}

static bool has_secret_file(const struct policy *policy, const char *path) {
    vector_each (secret, &policy->secrets)
        if (slice_equals(slice_of((*secret)->file), slice_of(path)))
            return true;
    return false;
}

/* A new path may be misspelt, or be mounted only in the next pod. But a key that was deleted on purpose holds
 * up no policy, and nor does any where there is none to keep. */
static bool check_secret_files(const struct cluster_node *node, const struct policy *current,
                               const struct policy *policy, struct error *error) {
    AUTO_POLICY struct policy *kept = current ? NULL : policy_open(node->kept, true, error);
    const struct policy *last = current ? current : kept;
    vector_each (secret, &policy->secrets)
        if (last && (*secret)->kind == SECRET_FILE && !has_secret_file(last, (*secret)->file) &&
            access((*secret)->file, R_OK) < 0)
            return fail(error, "the secret '%s' cannot be read from %s: %m", (*secret)->name,
                        (*secret)->file);
    return true;
}

bool cluster_node_adopt_policy(const struct cluster_node *node, const struct policy *current,
                               struct policy *policy, struct error *error) {
    const char *key = policy->audit          ? "audit"
                      : policy->control      ? "control"
                      : policy->state        ? "state"
                      : policy->metrics.port ? "metrics"
                                             : NULL;
    if (key)
        return fail(error, "take `%s` out of the policy, since in a cluster the chart sets it", key);
    vector_each (test, &policy->tests)
        if (!policy_test_run(policy, test, error))
            return false;
    policy->audit = AUDIT_TO_OUTPUT;
    policy->metrics = node->metrics;
    return check_secret_files(node, current, policy, error);
}

void cluster_node_keep_policy(const struct cluster_node *node, const struct keeper_config *config) {
    AUTO_ARENA struct arena arena = {0};
    struct policy_source source;
    struct error error;
    if (node && !(policy_source_unpack(&arena, config->source, &source, &error) &&
                  (folder_file_equals(AT_FDCWD, node->kept, source.text) ||
                   file_replace(node->kept, source.text, &error))))
        log_line("cannot keep the policy on the node: %s", error.text);
}
