#include "proxy/keeper/reservations.h"

#include "base/system.h"
#include "conf/prices.h"
#include "proxy/common/event/loop.h"
#include "proxy/keeper/budgets.h"
#include "proxy/keeper/calls.h"
#include "proxy/keeper/estimate.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    WAIT_LIMIT_MS = 10 * MINUTES, /* as long as the vendors' SDKs wait */
    RETRY_MS = 20,                /* another proxy does not tell us when it settles */
};

struct reservation {
    struct list link; /* in `waiting`, `in_flight` or `unsettled` */
    struct channel *loop;
    struct control_number serial;
    struct model_call call;
    struct usage_key key;
    struct appraisal appraisal;
    struct call_budgets budgets;
    bool is_granted;
    uint64_t asked;
    struct estimate estimate;
    struct spend held; /* of the estimate, what the budgets took */
    struct call_ending ending;
};

static struct reservation *reservation_of(struct list *link) {
    return CONTAINER_OF(link, struct reservation, link);
}

static void forget_serial(struct keeper *keeper, struct reservation *reservation) {
    if (reservation->loop)
        table_remove(&keeper->spending.by_serial, reservation->loop, slice_of(reservation->serial.digits));
    reservation->loop = NULL;
}

static void reservation_free(struct keeper *keeper, struct reservation *reservation) {
    forget_serial(keeper, reservation);
    list_remove(&reservation->link);
    budgets_release(&reservation->budgets);
    free(reservation);
}

static void answer(const struct reservation *reservation, enum reason reason, const char *why) {
    struct reservation_answer decision = {reason, reservation->estimate.cap};
    channel_send(reservation->loop, &(struct control_message){CONTROL_RESERVED,
                                                              {slice_of(reservation->serial.digits),
                                                               SLICE_OF_STRUCT(decision), slice_of(why)}});
}

static void refuse(struct keeper *keeper, struct reservation *reservation, enum reason reason,
                   const char *why) {
    answer(reservation, reason, why);
    reservation_free(keeper, reservation);
}

static void note_ledger(bool is_sound, const struct error *error) {
    static bool is_failing;
    if (!is_sound && !is_failing)
        log_line("calls under a budget are refused, since they cannot be counted: %s", error->text);
    is_failing = !is_sound;
}

/* The record has this while the call is in flight, so that a kill leaves it there. */
static struct usage whole_usage(const struct reservation *reservation) {
    const struct estimate *estimate = &reservation->estimate;
    return (struct usage){.calls = 1,
                          .uncounted_calls = 1,
                          .reserved_calls = 1,
                          .unpriced_calls = !reservation->appraisal.has_price,
                          .input = spend_difference(reservation->held.tokens, estimate->counts.output),
                          .output = estimate->counts.output,
                          .usd = reservation->held.usd};
}

static bool write_reservation(struct keeper *keeper, const struct ledger *ledger,
                              struct reservation *reservation, struct error *error) {
    struct usage whole = whole_usage(reservation);
    reservation->key.day = ledger_now() / PERIOD_DAY; /* it may have waited, and the rows are in order */
    if (budgets_reserve(&reservation->budgets, error) &&
        call_add_usage(keeper, ledger, &reservation->key, &whole, error))
        return true;
    budgets_settle(&reservation->budgets, (struct spend){0}, false, &(struct error){""});
    return false;
}

static bool is_behind_another(const struct keeper *keeper, const struct reservation *reservation) {
    for (size_t i = 0; i < reservation->budgets.count; i++)
        if (reservation->budgets.items[i].account->blocked_pass == keeper->spending.pass + 1)
            return true;
    return false;
}

/* Only the accounts that lack room hold up later calls, so a sandbox at its own limit stalls no other. */
static bool block_full_accounts(const struct keeper *keeper, const struct reservation *reservation) {
    bool is_blocked = false;
    for (size_t i = 0; i < reservation->budgets.count; i++) {
        const struct call_budget *budget = &reservation->budgets.items[i];
        if (!spend_fits(budget->share, budget->free)) {
            budget->account->blocked_pass = keeper->spending.pass + 1;
            is_blocked = true;
        }
    }
    return is_blocked;
}

static void refuse_for_ledger(struct keeper *keeper, struct reservation *reservation,
                              const struct error *error) {
    note_ledger(false, error);
    refuse(keeper, reservation, REASON_LEDGER, NULL);
}

/* Grants it, refuses it, or leaves it waiting. */
static void consider(struct keeper *keeper, struct reservation *reservation) {
    AUTO_LEDGER struct ledger ledger;
    struct error error;
    struct spend left;
    if (!ledger_open(&ledger, keeper->policy->state, &error) ||
        !budgets_read(&ledger, &reservation->budgets, &left, &error)) {
        refuse_for_ledger(keeper, reservation, &error);
        return;
    }
    reservation->estimate = estimate_call(&reservation->appraisal, left);
    if (!reservation->estimate.fits) {
        AUTO_BUFFER struct buffer why = {0};
        budgets_explain(&reservation->budgets, reservation->estimate.amount, &why);
        refuse(keeper, reservation, REASON_BUDGET_SPENT, buffer_string(&why));
        return;
    }
    reservation->held = budgets_share_out(&reservation->budgets, reservation->estimate.amount);
    if (block_full_accounts(keeper, reservation))
        return;
    if (!write_reservation(keeper, &ledger, reservation, &error)) {
        refuse_for_ledger(keeper, reservation, &error);
        return;
    }
    note_ledger(true, NULL);
    reservation->is_granted = true;
    list_append(&keeper->spending.in_flight, &reservation->link);
    answer(reservation, REASON_NONE, NULL);
}

static void on_retry(evutil_socket_t unused, short what, void *context);

static void retry_after(struct keeper *keeper, uint64_t milliseconds) {
    struct event **retry = &keeper->spending.retry;
    if (!list_first(&keeper->spending.waiting))
        return;
    if (!*retry)
        *retry = memory_require(evtimer_new(keeper->base, on_retry, keeper));
    if (!milliseconds || !evtimer_pending(*retry, NULL))
        event_add_after(*retry, milliseconds);
}

static void on_retry(evutil_socket_t unused, short what, void *context) {
    struct keeper *keeper = context;
    keeper->spending.pass++;
    retry_after(keeper, RETRY_MS);
    list_each (link, &keeper->spending.waiting)
        if (clock_now() - reservation_of(link)->asked > WAIT_LIMIT_MS)
            refuse(keeper, reservation_of(link), REASON_BUDGET_BUSY, NULL);
        else if (!is_behind_another(keeper, reservation_of(link)))
            consider(keeper, reservation_of(link));
}

static bool limits_money(const struct call_budgets *budgets) {
    for (size_t i = 0; i < budgets->count; i++)
        if (budgets->items[i].limit.most.usd)
            return true;
    return false;
}

/* Returns what has no price, if the call needs one. The caller frees it. */
static char *appraise(const struct keeper *keeper, struct reservation *reservation) {
    const struct model_call *call = &reservation->call;
    const struct price *price = price_find(keeper->config.prices, slice_of(call->model));
    reservation->appraisal.tiers = call->tiers;
    reservation->appraisal.has_price = price != NULL;
    if (price)
        reservation->appraisal.price = *price;
    if (!limits_money(&reservation->budgets))
        return NULL;
    if (!price)
        return memory_format("%s", call->model[0] ? call->model : "the call names no model");
    struct slice tier = price_find_unknown_tier(price, slice_of(call->tiers));
    return tier.length ? memory_format("%s in the tier %.*s", call->model, SLICE_ARGS(tier)) : NULL;
}

void reservations_on_reserve(struct keeper *keeper, const struct control_message *message,
                             struct channel *loop) {
    struct reservation *reservation = memory_new(sizeof *reservation);
    struct call_bounds *bounds = &reservation->appraisal.bounds;
    reservation->loop = loop;
    reservation->asked = clock_now();
    if (!slice_to_string(message->fields[0], reservation->serial.digits, sizeof reservation->serial.digits) ||
        !table_add(&keeper->spending.by_serial, loop, message->fields[0], reservation)) {
        free(reservation);
        return;
    }
    list_append(&keeper->spending.waiting, &reservation->link);
    if (!call_receive(keeper, message, &reservation->call, &reservation->key) ||
        !slice_to_struct(message->fields[2], bounds, sizeof *bounds) ||
        !budgets_find(keeper, &reservation->call, message->fields[3], &reservation->budgets)) {
        refuse(keeper, reservation, REASON_LEDGER, NULL);
        return;
    }
    AUTO_FREE char *unpriced = appraise(keeper, reservation);
    if (unpriced)
        refuse(keeper, reservation, REASON_NO_PRICE, unpriced);
    else if (!is_behind_another(keeper, reservation))
        consider(keeper, reservation);
    retry_after(keeper, RETRY_MS);
}

static struct usage seen_usage(const struct reservation *reservation) {
    const struct appraisal *appraisal = &reservation->appraisal;
    return call_usage(&reservation->ending.counts, appraisal->has_price ? &appraisal->price : NULL,
                      reservation->call.tiers);
}

static struct usage final_usage(const struct reservation *reservation) {
    struct usage whole = whole_usage(reservation);
    struct usage seen = seen_usage(reservation);
    seen.capped_calls = reservation->estimate.cap && seen.output >= reservation->estimate.cap;
    if (reservation->ending.outcome == CALL_COUNTED)
        return seen;
    whole.input = MAX(whole.input, seen.input);
    whole.output = MAX(whole.output, seen.output);
    whole.usd = MAX(whole.usd, seen.usd);
    return reservation->ending.outcome == CALL_UNBILLED ? (struct usage){0} : whole;
}

/* Until this has worked, the ledger keeps the whole reservation. */
static bool write_settlement(struct keeper *keeper, struct reservation *reservation) {
    struct usage whole = whole_usage(reservation);
    struct usage final = final_usage(reservation);
    struct usage seen = final.calls ? seen_usage(reservation) : final;
    AUTO_LEDGER struct ledger ledger;
    struct error error;
    bool is_written =
        ledger_open(&ledger, keeper->policy->state, &error) &&
        budgets_settle(&reservation->budgets, (struct spend){spend_sum(seen.input, seen.output), seen.usd},
                       final.uncounted_calls, &error) &&
        usage_replace(&ledger, &reservation->key, &whole, &final, &error);
    note_ledger(is_written, &error);
    if (is_written)
        reservation_free(keeper, reservation);
    return is_written;
}

static void settle(struct keeper *keeper, struct reservation *reservation, struct call_ending ending,
                   struct channel *loop) {
    reservation->ending = ending;
    struct usage usage = final_usage(reservation);
    if (usage.calls)
        call_report(keeper, &reservation->call, &reservation->key, &usage, &reservation->estimate, loop);
    forget_serial(keeper, reservation);
    list_append(&keeper->spending.unsettled, &reservation->link);
    write_settlement(keeper, reservation);
}

void reservations_on_settle(struct keeper *keeper, const struct control_message *message,
                            struct channel *loop) {
    struct reservation *reservation = table_get(&keeper->spending.by_serial, loop, message->fields[0]);
    struct model_call call;
    struct usage_key unused;
    struct call_ending ending;
    if (!reservation || !call_receive(keeper, message, &call, &unused) ||
        !slice_to_struct(message->fields[2], &ending, sizeof ending))
        return; /* it was refused as the worker gave it up */
    memcpy(reservation->call.request, call.request, sizeof call.request);
    memcpy(reservation->call.tiers, call.tiers, sizeof call.tiers);
    if (reservation->is_granted)
        settle(keeper, reservation, ending, loop);
    else
        reservation_free(keeper, reservation);
    if (list_first(&keeper->spending.waiting))
        retry_after(keeper, 0);
    else
        keeper->spending.pass++;
}

void reservations_tidy(struct keeper *keeper) {
    list_each (link, &keeper->spending.unsettled)
        if (!write_settlement(keeper, reservation_of(link)))
            break;
    budgets_tidy(keeper);
}

void reservations_end_all(struct keeper *keeper) {
    struct spending_state *state = &keeper->spending;
    list_each (link, &state->in_flight)
        settle(keeper, reservation_of(link), (struct call_ending){CALL_UNCOUNTED}, NULL);
    reservations_tidy(keeper);
    list_append_all(&state->waiting, &state->unsettled);
    list_each (link, &state->waiting)
        reservation_free(keeper, reservation_of(link));
    if (state->retry)
        event_free(state->retry);
    state->retry = NULL;
    table_free(&state->by_serial);
    budgets_tidy(keeper);
}
