#include "proxy/keeper/secrets/slot.h"

#include "base/system.h"
#include "proxy/common/event/loop.h"
#include "proxy/keeper/secrets/fetch/value.h"
#include "proxy/keeper/secrets/local/backends.h"
#include "proxy/keeper/secrets/masked.h"
#include "proxy/keeper/secrets/minted/backends.h"
#include "proxy/keeper/secrets/vault/backend.h"

#include <stdlib.h>

enum {
    FAILURE_KEEP_MS = 1 * SECONDS,
    LONGEST_BACK_OFF_MS = 16 * SECONDS,
    LONGEST_MARGIN_MS = 30 * SECONDS, /* a value goes out of use up to this long before it expires */
    REPLACED_LEASE_MS = 30 * SECONDS,
    SHORTEST_KEEP_MS = 500,
    REPEAT_LOG_MS = 30 * SECONDS,
    REJECTION_INTERVAL_MS = 10 * SECONDS,
    PAIRS_LIMIT = CONTROL_SIZE_LIMIT - 8 * 1024, /* the rest of a message is for names */
    REPLACEMENT_BURST = 16,
    ASSUMED_LIFETIME_MS = 24 * 60 * MINUTES,
};

static const struct backend *const backends[] = {
    [SECRET_FILE] = &file_backend,       [SECRET_ENV] = &env_backend,
    [SECRET_VAULT] = &vault_backend,     [SECRET_NPMRC] = &npmrc_backend,
    [SECRET_COMMAND] = &command_backend, [SECRET_OAUTH2] = &oauth2_backend,
    [SECRET_GOOGLE] = &google_backend,   [SECRET_GITHUB_APP] = &github_app_backend,
};

struct fetching {
    struct job job;
    struct fetch fetch;
    struct secret_store *store;
    struct slot *slot; /* NULL if the slot has ended meanwhile */
    bool is_fetched;
};

static uint64_t least(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static const struct buffer *usable_value(const struct slot *slot) {
    static const struct buffer none;
    return clock_now() < slot->usable_until ? &slot->value : &none;
}

static void append_pair(struct buffer *pairs, const char *name, struct slice value) {
    buffer_append(pairs, (struct slice){name, strlen(name) + 1});
    buffer_append(pairs, value);
    buffer_append_byte(pairs, 0);
}

void slot_announce(struct slot *slot, const struct buffer *stored, uint64_t keep_ms) {
    struct secret_store *store = slot->store;
    AUTO_BUFFER struct buffer pairs = {.is_secret = true};
    AUTO_BUFFER struct buffer sent_pairs = {.is_secret = true};
    for (const struct secret *secret = slot->secret; secret; secret = secret->next_of_source) {
        if (slot->is_personal) {
            store->handler(store->owner,
                           &(struct control_message){CONTROL_SECRET_PERSONAL, {slice_of(secret->name)}});
            continue;
        }
        AUTO_BUFFER struct buffer value = {.is_secret = true};
        struct error ignored; /* logged when it was fetched */
        /* A secret that is only an input of another secret never goes to the worker. */
        if (secret->is_for_worker)
            secret_extract(secret, buffer_slice(stored), &value, &ignored);
        if (buffer_length(&value) && buffer_length(&pairs) + buffer_length(&value) > PAIRS_LIMIT) {
            log_line("the secret '%s' is unavailable: with the other fields of its source, it is over %d KiB",
                     secret->name, PAIRS_LIMIT / 1024);
            buffer_free(&value);
        }
        append_pair(&pairs, secret->name, buffer_slice(&value));
        if (secret->is_sent && buffer_length(&value))
            append_pair(&sent_pairs, secret->name, buffer_slice(&value));
    }
    if (slot->is_personal)
        return;
    struct control_number keep;
    struct control_number serial;
    struct control_message message = {
        CONTROL_SECRETS,
        {slice_of(slot->tenant), control_format_number(&keep, keep_ms), buffer_slice(&pairs)}};
    if (buffer_length(&sent_pairs))
        message.fields[3] = control_format_number(&serial, masked_note(slot, buffer_slice(&sent_pairs)));
    store->handler(store->owner, &message);
}

/* A value is renewed ahead of time only if it is in use. So the worker may keep an expiring value only
 * briefly at first, and its next request for the value shows that use. */
static void announce_current(struct slot *slot) {
    uint64_t now = clock_now();
    uint64_t keep_ms = now < slot->fresh_until ? slot->fresh_until - now : FAILURE_KEEP_MS;
    if (slot->expires_at && !slot->was_used)
        keep_ms = least(keep_ms, (slot->expires_at - slot->fetched_at) / 8);
    if (now < slot->usable_until)
        keep_ms = least(keep_ms, slot->usable_until - now);
    slot_announce(slot, usable_value(slot), keep_ms);
}

static void log_change(struct slot *slot, const char *name) {
    uint64_t now = clock_now();
    bool has_error = slot->error.text[0];
    if (has_error && slot->last_logged && strcmp(slot->last_logged, slot->error.text) == 0 &&
        now < slot->logged_at + REPEAT_LOG_MS)
        return;
    if (has_error && slot->failures && buffer_length(usable_value(slot)))
        log_line("the secret '%s' cannot be refreshed, and serves for %u s more at most: %s", name,
                 (unsigned)((slot->usable_until - now) / SECONDS), slot->error.text);
    else if (has_error)
        log_line("the secret '%s' is unavailable: %s", name, slot->error.text);
    else if (slot->last_logged)
        log_line("the secret '%s' is available again", name);
    free(slot->last_logged);
    slot->last_logged = has_error ? memory_format("%s", slot->error.text) : NULL;
    slot->logged_at = now;
}

/* Returns false if none of the source's secrets can be used. An unusable secret leaves its error in the slot
 * and its name in `culprit`. */
static bool check_value(struct slot *slot, struct slice stored, const char **culprit) {
    bool has_usable = false;
    for (const struct secret *secret = slot->secret; secret; secret = secret->next_of_source) {
        AUTO_BUFFER struct buffer value = {.is_secret = true};
        if (secret_extract(secret, stored, &value, &slot->error)) {
            has_usable = true;
            continue;
        }
        const char *source = secret->file ? secret->file : secret->vault_path;
        error_add_context(&slot->error, "%s",
                          source                       ? source
                          : secret->kind == SECRET_ENV ? "its variable"
                                                       : "its value");
        *culprit = secret->name;
    }
    return has_usable;
}

static void set_times(struct slot *slot, uint64_t lifetime_ms) {
    const struct backend *backend = backends[slot->secret->kind];
    uint64_t now = clock_now();
    uint64_t keep_ms = UINT64_MAX;
    uint64_t stale_ms = UINT64_MAX;
    for (const struct secret *secret = slot->secret; secret; secret = secret->next_of_source) {
        keep_ms = least(keep_ms, secret->refresh_ms ? secret->refresh_ms
                                 : lifetime_ms      ? lifetime_ms
                                                    : backend->keep_ms);
        stale_ms = least(stale_ms, secret->max_stale_ms ? secret->max_stale_ms : backend->max_stale_ms);
    }
    slot->expires_at = lifetime_ms ? now + lifetime_ms : 0;
    /* A value may seem to have expired already because a clock is wrong, so it is used briefly anyway. */
    lifetime_ms = lifetime_ms && lifetime_ms < SHORTEST_KEEP_MS ? SHORTEST_KEEP_MS : lifetime_ms;
    slot->usable_until = lifetime_ms ? now + lifetime_ms - least(lifetime_ms / 10, LONGEST_MARGIN_MS)
                                     : now + keep_ms + stale_ms + FAILURE_KEEP_MS;
    if (lifetime_ms && slot->next_replacement > now + keep_ms)
        keep_ms = slot->next_replacement - now;
    slot->fresh_until = least(slot->usable_until, now + keep_ms);
    if (lifetime_ms)
        event_add_after(slot->renewal, lifetime_ms * 2 / 3);
}

static void revoke_replaced(evutil_socket_t unused, short what, void *context) {
    struct slot *slot = context;
    upkeep_revoke(slot->store->upkeep, slot->store->policy, slot->replaced_lease);
    slot->replaced_lease = NULL;
}

/* A value that is replaced early must be masked for as long as it lives, and a sandbox can force replacements
 * by causing 401s. So after a burst, only REPLACEMENT_BURST new values are fetched in each lifetime, which
 * bounds the number to mask. */
static void throttle_replacements(struct slot *slot, uint64_t lifetime_ms) {
    uint64_t now = clock_now();
    uint64_t span_ms = lifetime_ms ? lifetime_ms : ASSUMED_LIFETIME_MS;
    slot->throttled_until =
        (slot->throttled_until > now ? slot->throttled_until : now) + span_ms / REPLACEMENT_BURST;
    slot->next_replacement = slot->throttled_until > span_ms ? slot->throttled_until - span_ms : 0;
}

static void take_value(struct slot *slot, struct fetch *fetch) {
    slot->failures = 0;
    slot->was_used = false;
    slot->is_personal = fetch->is_personal;
    bool is_new =
        !fetch->is_renewed && !slice_equals(buffer_slice(&fetch->value), buffer_slice(&slot->value));
    if (is_new && (fetch->lifetime_ms || slot->is_rejected))
        throttle_replacements(slot, fetch->lifetime_ms);
    slot->is_rejected = false;
    set_times(slot, fetch->lifetime_ms);
    if (fetch->is_renewed)
        return;
    slot->fetched_at = clock_now();
    if (is_new) {
        buffer_free(&slot->value);
        slot->value = fetch->value;
        fetch->value = (struct buffer){0};
    }
    if (slot->lease) {
        revoke_replaced(-1, 0, slot);
        slot->replaced_lease = slot->lease;
        event_add_after(slot->replacement, REPLACED_LEASE_MS);
    }
    slot->lease = fetch->lease;
    fetch->lease = NULL;
}

static void note_failure(struct slot *slot, bool is_outage) {
    uint64_t now = clock_now();
    uint64_t pause_ms = least((uint64_t)FAILURE_KEEP_MS
                                  << (backends[slot->secret->kind]->is_local ? 0 : least(slot->failures, 8)),
                              LONGEST_BACK_OFF_MS);
    slot->failures++;
    slot->retry_at = now + pause_ms;
    if (!is_outage) /* the source has refused, so the cached value may not be used either */
        slot->usable_until = slot->fresh_until = 0;
    else if (slot->expires_at && now < slot->usable_until)
        event_add_after(slot->renewal, pause_ms);
}

static void begin(struct slot *slot);

static void conclude(struct slot *slot) {
    slot->concluded_at = ++slot->store->moment;
    announce_current(slot);
    list_each (link, &slot->store->slots) {
        struct slot *other = CONTAINER_OF(link, struct slot, link);
        if (other->awaits_inputs)
            begin(other);
    }
}

static void run_nothing(struct job *job) {
}

static void run_fetch(struct job *job) {
    struct fetching *fetching = CONTAINER_OF(job, struct fetching, job);
    fetching->is_fetched = backends[fetching->fetch.secret->kind]->fetch(&fetching->fetch);
}

static void fetching_free(struct fetching *fetching) {
    for (size_t i = 0; i < INPUT_COUNT; i++)
        buffer_free(&fetching->fetch.inputs[i]);
    buffer_free(&fetching->fetch.value);
    free(fetching);
}

static void finish_fetch(struct job *job) {
    struct fetching *fetching = CONTAINER_OF(job, struct fetching, job);
    struct fetch *fetch = &fetching->fetch;
    struct upkeep *upkeep = fetching->store->upkeep;
    struct slot *slot = fetching->slot;
    if (slot) {
        slot->fetching = NULL;
        const char *culprit = slot->secret->name;
        slot->error = fetching->is_fetched ? (struct error){""} : fetch->error;
        if (fetching->is_fetched && (fetch->is_renewed || fetch->is_personal ||
                                     check_value(slot, buffer_slice(&fetch->value), &culprit)))
            take_value(slot, fetch);
        else
            note_failure(slot, !fetching->is_fetched && fetch->is_outage);
        log_change(slot, culprit);
        conclude(slot);
    } else {
        upkeep_revoke(upkeep, job->policy, fetch->held_lease);
    }
    upkeep_revoke(upkeep, job->policy, fetch->lease);
    upkeep_note_fetch(upkeep);
    fetching_free(fetching);
}

static bool needs_fetch(const struct slot *slot) {
    return clock_now() >= slot->fresh_until && (!slot->failures || clock_now() >= slot->retry_at);
}

/* Copies in the values of the secrets that this one is made from. Returns false if one is still being
 * fetched. An unavailable input leaves an error in `fetch`. */
static bool gather_inputs(struct slot *slot, struct fetch *fetch) {
    for (size_t i = 0; i < INPUT_COUNT; i++) {
        const struct secret *input = slot->secret->inputs[i];
        struct slot *source = input ? slot_for(slot->store, input, "") : NULL;
        struct error ignored;
        if (!source)
            continue;
        if (needs_fetch(source) && source->concluded_at < slot->begun_at)
            begin(source);
        if (source->fetching || source->awaits_inputs)
            return false;
        if (!secret_extract(input, buffer_slice(usable_value(source)), &fetch->inputs[i], &ignored))
            error_set(&fetch->error, "it is made from the secret '%s', which %s", input->name,
                      source->is_personal ? "is leased to each sandbox" : "is unavailable");
    }
    return true;
}

static void begin(struct slot *slot) {
    if (slot->fetching)
        return;
    if (!slot->awaits_inputs)
        slot->begun_at = ++slot->store->moment;
    struct fetching *fetching = memory_new(sizeof *fetching);
    struct fetch *fetch = &fetching->fetch;
    *fetching = (struct fetching){.job = {.run = run_fetch,
                                          .finish = finish_fetch,
                                          .policy = slot->store->policy,
                                          .is_vital = &fetch->is_vital},
                                  .fetch = {.policy = slot->store->policy,
                                            .secret = slot->secret,
                                            .is_for_tenant = slot->tenant[0] != 0,
                                            .value.is_secret = true},
                                  .store = slot->store,
                                  .slot = slot};
    for (size_t i = 0; i < INPUT_COUNT; i++)
        fetch->inputs[i].is_secret = true;
    slot->awaits_inputs = false;
    if (!gather_inputs(slot, fetch)) {
        slot->awaits_inputs = true;
        fetching_free(fetching);
        return;
    }
    /* A lease that an origin has rejected is replaced, not renewed. */
    fetch->held_lease = slot->fresh_until ? slot->lease : NULL;
    if (fetch->is_for_tenant && !fetch->held_lease && masked_is_full(slot->store, slot->secret))
        error_set(&fetch->error, "too many of its earlier values have neither expired nor been revoked");
    if (fetch->error.text[0]) {
        fetch->is_outage = true;
        fetching->job.run = run_nothing;
    }
    slot->fetching = fetching;
    jobs_start(slot->store->jobs, &fetching->job);
}

void slot_request(struct slot *slot) {
    bool is_due = needs_fetch(slot);
    slot->was_used |= clock_now() < slot->fresh_until;
    if (is_due)
        begin(slot);
    /* After a failed fetch, requests get the cached value while it is usable, and do not wait for each new
     * try. */
    bool is_busy = slot->fetching || slot->awaits_inputs;
    if (!is_busy || clock_now() < slot->fresh_until || (slot->failures && buffer_length(usable_value(slot))))
        announce_current(slot);
}

void slot_reject(struct slot *slot) {
    uint64_t now = clock_now();
    if (now < slot->next_rejection || now < slot->next_replacement)
        return;
    slot->next_rejection = now + REJECTION_INTERVAL_MS;
    slot->is_rejected = true;
    slot->fresh_until = 0;
}

static void on_renewal_due(evutil_socket_t unused, short what, void *context) {
    struct slot *slot = context;
    if (slot->lease || slot->was_used)
        begin(slot);
}

void slot_start_timers(struct slot *slot) {
    slot->renewal = memory_require(evtimer_new(slot->store->base, on_renewal_due, slot));
    slot->replacement = memory_require(evtimer_new(slot->store->base, revoke_replaced, slot));
}

void slot_end(struct slot *slot) {
    bool is_lease_in_use = slot->fetching && slot->fetching->fetch.held_lease;
    if (slot->fetching) {
        slot->fetching->slot = NULL;
        if (is_lease_in_use)
            slot->fetching->fetch.is_vital = true;
    }
    upkeep_revoke(slot->store->upkeep, slot->store->policy, is_lease_in_use ? NULL : slot->lease);
    revoke_replaced(-1, 0, slot);
    event_free(slot->renewal);
    event_free(slot->replacement);
    buffer_free(&slot->value);
    masked_retire(slot);
    free(slot->last_logged);
}
