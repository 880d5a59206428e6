#include "proxy/worker/exchange/claims.h"

#include "base/table.h"
#include "proxy/common/worker_protocol.h"
#include "proxy/worker/context/counters.h"
#include "proxy/worker/context/keeper_link.h"
#include "proxy/worker/meter/histories.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    UNRECORDED_LIMIT = 1000
};

static _Thread_local struct table by_serial;
static _Thread_local uint64_t last_serial;
/* Reports of calls with no budget that the keeper has yet to record. One under a budget waits for it anyway.
 */
static _Thread_local unsigned unrecorded;
static _Thread_local struct list waiters;

void claim_describe(struct claim *claim, const struct rule *rule, const char *tenant, struct slice model) {
    const struct secret *secrets[RULE_SECRET_LIMIT];
    slice_to_string(slice_of(tenant), claim->call.tenant, sizeof claim->call.tenant);
    slice_to_string(model, claim->call.model, sizeof claim->call.model);
    if (rule_has_own_budget(rule))
        claim->call.rule = quota_name(rule->quota);
    for (size_t i = 0, count = rule_list_secrets(rule, secrets); i < count; i++) {
        buffer_append(&claim->secrets, slice_of(secrets[i]->name));
        buffer_append_byte(&claim->secrets, ' ');
    }
}

static void tell_keeper(const struct claim *claim, enum control_type type, struct slice details) {
    keeper_link_send(&(struct control_message){type,
                                               {slice_of(claim->serial.digits), SLICE_OF_STRUCT(claim->call),
                                                details, buffer_slice(&claim->secrets)}});
}

void claim_reserve(struct claim *claim, const struct call_request *request, const struct host *host,
                   struct task *task) {
    struct call_bounds bounds = request->bounds;
    uint64_t history = request->previous[0] ? history_tokens(host, request->previous) : 0;
    bounds.input += history;
    bounds.traits |= request->previous[0] && !history ? CALL_HAS_REFERENCE : 0;
    claim->task = task;
    claim->tiers = request->tiers;
    claim->may_cache_long = bounds.traits & CALL_MAY_CACHE_LONG;
    tiers_join(&claim->tiers, &(struct tiers){0}, claim->call.tiers);
    table_put(&by_serial, NULL, control_format_number(&claim->serial, ++last_serial), claim);
    tell_keeper(claim, CONTROL_RESERVE, SLICE_OF_STRUCT(bounds));
}

void claim_end(struct claim *claim, const char *request_id, const struct host *host,
               const struct tally *tally) {
    struct call_ending ending =
        tally ? tally_ending(tally, claim->may_cache_long) : (struct call_ending){CALL_UNBILLED};
    slice_to_string(slice_of(request_id), claim->call.request, sizeof claim->call.request);
    if (tally)
        tiers_join(&claim->tiers, &tally->tiers, claim->call.tiers);
    if (claim_has_asked(claim) && ending.outcome == CALL_COUNTED && tally->id[0])
        history_note(host, tally->id, ending.counts.input + ending.counts.output);
    if (claim_has_asked(claim) ? !claim->reason : tally != NULL) {
        tell_keeper(claim, CONTROL_SETTLE, SLICE_OF_STRUCT(ending));
        unrecorded += !claim_has_asked(claim);
    }
    table_remove(&by_serial, NULL, slice_of(claim->serial.digits));
    buffer_free(&claim->secrets);
    free(claim->why);
    *claim = (struct claim){0};
}

bool claims_await_room(struct task *task) {
    if (unrecorded >= UNRECORDED_LIMIT)
        task_wait_in(&waiters, task);
    return unrecorded < UNRECORDED_LIMIT;
}

static void on_answer(const struct control_message *message) {
    struct claim *claim = table_get(&by_serial, NULL, message->fields[0]);
    struct reservation_answer answer;
    if (!claim || !slice_to_struct(message->fields[1], &answer, sizeof answer))
        return;
    claim->is_answered = true;
    claim->reason = (enum reason)answer.reason;
    claim->cap = answer.cap;
    claim->why = message->fields[2].length ? memory_format("%.*s", SLICE_ARGS(message->fields[2])) : NULL;
    task_schedule(claim->task);
}

static void on_charge(const struct control_message *message) {
    struct charge charge;
    if (!slice_to_struct(message->fields[0], &charge, sizeof charge))
        return;
    counters_add_charge(&charge);
    if (!charge.was_reserved && --unrecorded < UNRECORDED_LIMIT / 2)
        tasks_wake(&waiters);
}

void claims_on_message(const struct control_message *message) {
    (message->type == CONTROL_RESERVED ? on_answer : on_charge)(message);
}

void claims_free(void) {
    table_free(&by_serial);
}
