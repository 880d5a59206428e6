#include "proxy/keeper/secrets/vault/upkeep.h"

#include "base/system.h"
#include "proxy/common/event/loop.h"

#include <stdlib.h>

enum {
    FIRST_RETRY_MS = 1 * SECONDS,
    LAST_RETRY_MS = 5 * MINUTES,
};

struct upkeep {
    struct jobs *jobs;
    const struct policy *policy;
    struct event *token_timer;
    struct event *sweep_timer;
    uint64_t retry_ms;
    bool is_maintaining;
    bool uses_vault;
};

struct chore {
    struct job job;
    struct upkeep *upkeep;
    enum chore_kind {
        CHORE_REVOKE,
        CHORE_SWEEP,
        CHORE_MAINTAIN,
        CHORE_LOG_OUT
    } kind;
    struct lease *lease;
    bool has_failed;
};

static void run_chore(struct job *job) {
    struct chore *chore = CONTAINER_OF(job, struct chore, job);
    if (chore->kind == CHORE_REVOKE)
        chore->has_failed = !lease_revoke(job->policy, chore->lease);
    else if (chore->kind == CHORE_SWEEP)
        chore->has_failed = !leases_revoke_abandoned(job->policy);
    else
        (chore->kind == CHORE_MAINTAIN ? vault_session_maintain : vault_session_end)(job->policy);
}

static void finish_chore(struct job *job) {
    AUTO_FREE struct chore *chore = CONTAINER_OF(job, struct chore, job);
    struct upkeep *upkeep = chore->upkeep;
    upkeep->is_maintaining &= chore->kind != CHORE_MAINTAIN;
    if (chore->kind == CHORE_SWEEP)
        upkeep->retry_ms = !chore->has_failed ? FIRST_RETRY_MS
                                              : upkeep->retry_ms * (upkeep->retry_ms < LAST_RETRY_MS ? 2 : 1);
    if (chore->has_failed && !evtimer_pending(upkeep->sweep_timer, NULL))
        event_add_after(upkeep->sweep_timer, upkeep->retry_ms);
    upkeep_note_fetch(upkeep);
}

static void start_chore(struct upkeep *upkeep, const struct policy *policy, enum chore_kind kind,
                        struct lease *lease) {
    static const atomic_bool can_wait = false;
    struct chore *chore = memory_new(sizeof *chore);
    *chore = (struct chore){.job = {.run = run_chore,
                                    .finish = finish_chore,
                                    .policy = policy,
                                    .is_vital = kind == CHORE_REVOKE ? NULL : &can_wait},
                            .upkeep = upkeep,
                            .kind = kind,
                            .lease = lease};
    jobs_start(upkeep->jobs, &chore->job);
}

static void on_token_due(evutil_socket_t unused, short what, void *context) {
    struct upkeep *upkeep = context;
    upkeep->is_maintaining = true;
    start_chore(upkeep, upkeep->policy, CHORE_MAINTAIN, NULL);
}

static void on_sweep_due(evutil_socket_t unused, short what, void *context) {
    struct upkeep *upkeep = context;
    if (leases_may_be_abandoned(upkeep->policy))
        start_chore(upkeep, upkeep->policy, CHORE_SWEEP, NULL);
}

struct upkeep *upkeep_new(struct event_base *base, struct jobs *jobs) {
    struct upkeep *upkeep = memory_new(sizeof *upkeep);
    *upkeep = (struct upkeep){.jobs = jobs,
                              .token_timer = memory_require(evtimer_new(base, on_token_due, upkeep)),
                              .sweep_timer = memory_require(evtimer_new(base, on_sweep_due, upkeep)),
                              .retry_ms = FIRST_RETRY_MS};
    return upkeep;
}

void upkeep_use_policy(struct upkeep *upkeep, const struct policy *policy) {
    upkeep->policy = policy;
    upkeep->uses_vault = false;
    vector_each (secret, &policy->secrets)
        upkeep->uses_vault |= (*secret)->kind == SECRET_VAULT;
    if (upkeep->uses_vault)
        on_sweep_due(-1, 0, upkeep);
}

void upkeep_revoke(struct upkeep *upkeep, const struct policy *policy, struct lease *lease) {
    if (lease)
        start_chore(upkeep, policy, CHORE_REVOKE, lease);
}

void upkeep_note_fetch(struct upkeep *upkeep) {
    uint64_t due = vault_session_due();
    uint64_t now = clock_now();
    if (due != UINT64_MAX && !upkeep->is_maintaining && upkeep->uses_vault)
        event_add_after(upkeep->token_timer, due > now ? due - now : 0);
}

void upkeep_log_out(struct upkeep *upkeep) {
    if (upkeep->policy && upkeep->policy->vault.login.method)
        start_chore(upkeep, upkeep->policy, CHORE_LOG_OUT, NULL);
}

void upkeep_free(struct upkeep *upkeep) {
    event_free(upkeep->token_timer);
    event_free(upkeep->sweep_timer);
    free(upkeep);
}
