#include "conf/loading/approvals.h"

#include "conf/loading/values.h"

static const char *const treatments[] = {"refuse", "ask", NULL};
static const char *const answerers[] = {"operator", "launcher", NULL};

static bool read_unlisted(struct loader *loader, const struct node *node, void *slot) {
    return read_either(loader, node, treatments, slot);
}

static bool read_answerer(struct loader *loader, const struct node *node, void *slot) {
    return read_either(loader, node, answerers, slot);
}

static bool read_timeout(struct loader *loader, const struct node *node, void *slot) {
    return read_duration(loader, node, slot) && (*(uint64_t *)slot <= ANSWER_TIMEOUT_LIMIT_MS ||
                                                 reject(loader, node, "a request can wait for at most 24h"));
}

static bool read_approver(struct loader *loader, const struct node *node, void *slot) {
    struct approval_settings *settings = slot;
    return read_command_words(loader, node, &settings->command, &settings->folder);
}

static const struct key approval_keys[] = {
    {"unlisted", read_unlisted, offsetof(struct approval_settings, asks_about_unlisted), ONE_OF(treatments)},
    {"by", read_answerer, offsetof(struct approval_settings, trusts_launchers), ONE_OF(answerers)},
    {"timeout", read_timeout, offsetof(struct approval_settings, timeout_ms)},
    {"command", read_approver, 0, &texts_shape},
    {0},
};
const struct shape approvals_shape = {SHAPE_MAPPING, approval_keys};

bool read_approvals(struct loader *loader, const struct node *node, void *slot) {
    return read_mapping(loader, node, "approvals", approval_keys, slot);
}
