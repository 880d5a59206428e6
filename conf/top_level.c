#include "conf/top_level.h"

#include "conf/loading/approvals.h"
#include "conf/loading/containers.h"
#include "conf/loading/listen.h"
#include "conf/loading/sandbox.h"
#include "conf/loading/secrets.h"
#include "conf/loading/tests.h"
#include "conf/loading/upstream.h"
#include "conf/loading/values.h"
#include "conf/loading/vault.h"
#include "conf/loading/written_rule.h"
#include "conf/profiles.h"

enum {
    LEAST_MEMORY = 64 << 20
};

static bool read_workers(struct loader *loader, const struct node *node, void *slot) {
    return read_bounded(loader, node, WORKER_LIMIT, slot);
}

static bool read_memory(struct loader *loader, const struct node *node, void *slot) {
    uint64_t *bytes = slot;
    return expect_text(loader, node) &&
           ((slice_to_bytes(slice_of(node->text), bytes) && *bytes >= LEAST_MEMORY) ||
            reject(loader, node, "'%s' is not a size such as 512M or 2G, of at least 64M", node->text));
}

static bool read_audit(struct loader *loader, const struct node *node, void *slot) {
    return expect_text(loader, node) &&
           (strcmp(node->text, AUDIT_TO_OUTPUT) == 0 ? read_text : read_path)(loader, node, slot);
}

const struct key policy_keys[] = {
    {"secrets", read_secrets, 0, &secrets_shape},
    {"allow", .shape = &allow_shape},
    {"deny", .shape = &deny_shape},
    {"sandbox", .shape = &sandbox_shape},
    {"namespaces", .shape = &texts_shape},
    {"inbound", .shape = &inbound_shape},
    {"groups", .shape = &texts_shape},
    {"profiles", .shape = &profiles_shape},
    {"approvals", read_approvals, offsetof(struct policy, approvals), &approvals_shape},
    {"tests", read_tests, 0, &tests_shape},
    {"vault", read_vault, offsetof(struct policy, vault), &vault_shape},
    {"upstream", read_upstream, offsetof(struct policy, upstream), &upstream_shape},
    {"audit", read_audit, offsetof(struct policy, audit)},
    {"prices", read_path, offsetof(struct policy, prices)},
    {"memory", read_memory, offsetof(struct policy, memory)},
    {"listen", read_listen, 0, &listen_shape},
    {"metrics", read_endpoint, offsetof(struct policy, metrics)},
    {"control", read_path, offsetof(struct policy, control)},
    {"state", read_path, offsetof(struct policy, state)},
    {"workers", read_workers, offsetof(struct policy, workers)},
    {"drain", read_duration, offsetof(struct policy, drain_ms)},
    {"networks", read_networks, offsetof(struct policy, networks), &networks_shape},
    {0},
};
