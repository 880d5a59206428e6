#include "proxy/worker/exchange/rate.h"

#include "proxy/common/worker_protocol.h"
#include "proxy/worker/context/config.h"
#include "proxy/worker/context/keeper_link.h"

#include <inttypes.h>
#include <stdlib.h>

struct queue {
    struct list link; /* in `asking`, while it has a question out */
    struct list all_link;
    const struct rule *rule;
    char tenant[NETWORK_NAME_LIMIT + 1];
    struct list asked;
    struct list waiting;
    struct task ask;
};

static _Thread_local struct table by_tenant; /* in the scope of a rule */
static _Thread_local struct list queues;
static _Thread_local struct list asking; /* the keeper answers in this order */

static bool has_own_rate(const struct rule *rule) {
    return rule->quota && rule->quota->count;
}

/* `names` may be NULL. */
static bool find_rated_secrets(const struct rule *rule, struct buffer *names) {
    const struct secret *secrets[RULE_SECRET_LIMIT];
    bool has_any = false;
    for (size_t i = 0, count = rule_list_secrets(rule, secrets); i < count; i++) {
        has_any |= secrets[i]->quota.count > 0;
        if (names && secrets[i]->quota.count)
            buffer_append_format(names, "%s ", secrets[i]->name);
    }
    return has_any;
}

static void queue_free(struct queue *queue) {
    list_each (link, &queue->asked)
        list_remove(link);
    list_each (link, &queue->waiting)
        list_remove(link);
    task_cancel(&queue->ask);
    table_remove(&by_tenant, queue->rule, slice_of(queue->tenant));
    list_remove(&queue->link);
    list_remove(&queue->all_link);
    free(queue);
}

static void ask(struct task *task) {
    struct queue *queue = CONTAINER_OF(task, struct queue, ask);
    unsigned count = 0;
    for (struct list *link = NULL; count < RATE_BATCH_LIMIT && (link = list_first(&queue->waiting)); count++)
        list_append(&queue->asked, link);
    if (!count) {
        queue_free(queue);
        return;
    }
    AUTO_FREE char *numbers = memory_format("%" PRIu64 " %u", worker_policy_serial(), count);
    struct digest_text rule =
        has_own_rate(queue->rule) ? quota_name(queue->rule->quota) : (struct digest_text){""};
    AUTO_BUFFER struct buffer secrets = {0};
    find_rated_secrets(queue->rule, &secrets);
    list_append(&asking, &queue->link);
    keeper_link_send(&(struct control_message){
        CONTROL_WANT_RATE,
        {slice_of(numbers), slice_of(queue->tenant), slice_of(rule.hex), buffer_slice(&secrets)}});
}

static struct queue *queue_for(const struct rule *rule, const char *tenant) {
    struct queue *queue = table_get(&by_tenant, rule, slice_of(tenant));
    if (!queue) {
        queue = memory_new(sizeof *queue);
        *queue = (struct queue){.rule = rule, .ask.run = ask};
        slice_to_string(slice_of(tenant), queue->tenant, sizeof queue->tenant);
        table_put(&by_tenant, rule, slice_of(tenant), queue);
        list_append(&queues, &queue->all_link);
        task_schedule(&queue->ask);
    }
    return queue;
}

bool rate_await(const struct rule *rule, const char *tenant, struct rate_claim *claim, struct task *task) {
    if (claim->is_decided || (!has_own_rate(rule) && !find_rated_secrets(rule, NULL)))
        return claim->is_decided = true;
    claim->task = task;
    if (!list_is_linked(&claim->link))
        list_append(&queue_for(rule, tenant)->waiting, &claim->link);
    return false;
}

void rate_withdraw(struct rate_claim *claim) {
    list_remove(&claim->link);
}

void rates_on_answer(const struct control_message *answer) {
    if (!list_first(&asking))
        return;
    struct queue *queue = CONTAINER_OF(list_first(&asking), struct queue, link);
    uint64_t allowed = 0;
    uint64_t wait_ms = 0;
    bool is_counted = slice_to_number(answer->fields[0], UINT64_MAX, &allowed) &&
                      slice_to_number(answer->fields[1], UINT64_MAX, &wait_ms);
    enum reason refusal = is_counted ? REASON_RATE : REASON_LEDGER;
    uint64_t position = 0;
    list_each (link, &queue->asked) {
        struct rate_claim *claim = CONTAINER_OF(link, struct rate_claim, link);
        list_remove(link);
        claim->is_decided = true;
        claim->reason = position++ < allowed ? REASON_NONE : refusal;
        claim->wait_ms = wait_ms;
        task_schedule(claim->task);
    }
    list_remove(&queue->link);
    task_schedule(&queue->ask);
}

void rates_forget(void) {
    list_each (link, &queues)
        queue_free(CONTAINER_OF(link, struct queue, all_link));
    table_free(&by_tenant);
}
