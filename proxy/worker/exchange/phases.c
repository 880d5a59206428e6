/* What ends each of an exchange's waits: its next step, or its time limit. */
#include "proxy/worker/exchange/spending.h"

enum {
    GATHER_SILENCE_MS = 5 * MINUTES,  /* git counts its objects between its commands and its pack */
    LOCAL_TIMEOUT_MS = 30 * SECONDS,  /* for the keeper and the audit log */
    BUDGET_TIMEOUT_MS = 11 * MINUTES, /* the keeper gives up before */
    RESOLVE_TIMEOUT_MS = 20 * SECONDS,
    CONNECT_TIMEOUT_MS = 60 * SECONDS,
};

static const struct phase_info {
    void (*resume)(struct exchange *exchange); /* NULL where only a stream moves it on */
    uint64_t limit_ms;
    enum reason if_late;
    bool is_refusal; /* a request that is late here is logged as refused, not as allowed and failed */
    const char *detail;
} phases[] = {
    [PHASE_GATHERING] = {.limit_ms = GATHER_SILENCE_MS, .if_late = REASON_CLIENT_TIMEOUT, .is_refusal = true},
    [PHASE_DISCARDING] = {.limit_ms = GATHER_SILENCE_MS,
                          .if_late = REASON_CLIENT_TIMEOUT,
                          .is_refusal = true},
    /* The keeper has the real limit. */
    [PHASE_ASKING] = {.resume = admit_if_approved,
                      .limit_ms = ANSWER_TIMEOUT_LIMIT_MS + LOCAL_TIMEOUT_MS,
                      .if_late = REASON_UNANSWERED,
                      .is_refusal = true},
    [PHASE_BUDGET] = {.resume = spending_admit,
                      .limit_ms = BUDGET_TIMEOUT_MS,
                      .if_late = REASON_BUDGET_BUSY,
                      .is_refusal = true},
    [PHASE_RATE] = {.resume = admit_within_rate,
                    .limit_ms = LOCAL_TIMEOUT_MS,
                    .if_late = REASON_LEDGER,
                    .is_refusal = true},
    [PHASE_CREDENTIALS] = {.resume = route_get_credentials,
                           .limit_ms = LOCAL_TIMEOUT_MS,
                           .if_late = REASON_SECRET,
                           .is_refusal = true,
                           .detail = "its store is slow to answer"},
    [PHASE_POOL] = {.resume = route_find_connection,
                    .limit_ms = RESOLVE_TIMEOUT_MS + CONNECT_TIMEOUT_MS,
                    .if_late = REASON_ORIGIN_TIMEOUT},
    [PHASE_RESOLVING] = {.resume = route_after_resolving,
                         .limit_ms = RESOLVE_TIMEOUT_MS,
                         .if_late = REASON_DNS,
                         .detail = "no answer"},
    [PHASE_AUDITING] = {.resume = route_after_auditing,
                        .limit_ms = LOCAL_TIMEOUT_MS,
                        .if_late = REASON_AUDIT},
    [PHASE_CONNECTING] = {.resume = route_after_connecting,
                          .limit_ms = CONNECT_TIMEOUT_MS,
                          .if_late = REASON_ORIGIN_TIMEOUT},
    [PHASE_RELAYING] = {.resume = relay_resume}, /* its limit depends on who is silent */
};

void phase_await(struct exchange *exchange, enum phase phase) {
    exchange->phase = phase;
    deadline_set(&exchange->deadline, phases[phase].limit_ms);
}

void phase_resume(struct exchange *exchange) {
    phases[exchange->phase].resume(exchange);
}

void phase_time_out(struct exchange *exchange) {
    const struct phase_info *phase = &phases[exchange->phase];
    if (exchange->phase == PHASE_RELAYING)
        relay_time_out(exchange);
    else if (phase->is_refusal)
        exchange_refuse(exchange, phase->if_late, phase->detail);
    else
        exchange_fail(exchange, phase->if_late, phase->detail);
}
