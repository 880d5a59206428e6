#include "proxy/auth/credentials.h"

#include "proxy/auth/slot.h"
#include "proxy/worker/worker.h"

#include <stdlib.h>

struct held_secret {
    bool is_available;
    bool is_requested;
    uint64_t fresh_until;
    struct buffer value;
    struct list waiters;
};

/* Both stay for masking while the secret is unavailable. */
struct held_credential {
    struct credential_value current;
    struct mask_forms *previous; /* a key often stays valid for a while after it is replaced */
};

static _Thread_local struct held_secret *secrets;
static _Thread_local struct held_credential *credentials;
static _Thread_local uint64_t latest_version = 1;

void credentials_start(void) {
    secrets = memory_new(worker_policy()->secrets.count * sizeof *secrets);
    credentials = memory_new(worker_policy()->credentials.count * sizeof *credentials);
}

static void forget(struct held_credential *held) {
    buffer_free(&held->current.text);
    mask_forms_release(held->current.forms);
    mask_forms_release(held->previous);
}

static void renew(const struct credential *credential, struct slice secret) {
    struct held_credential *held = &credentials[credential->index];
    struct mask_forms *previous = held->current.forms;
    held->current.forms = NULL;
    forget(held);
    *held = (struct held_credential){{{.is_secret = true}, mask_forms_new()}, previous};
    slot_fill(&credential->auth, secret, &held->current.text, held->current.forms);
}

void credentials_stop(void) {
    for (size_t i = 0; i < worker_policy()->secrets.count; i++)
        buffer_free(&secrets[i].value);
    for (size_t i = 0; i < worker_policy()->credentials.count; i++)
        forget(&credentials[i]);
    free(secrets);
    free(credentials);
}

void credentials_on_secret(const struct control_message *message) {
    uint64_t index = 0;
    uint64_t keep_ms = 0;
    if (!slice_to_number(message->fields[0], UINT32_MAX, &index) || index >= worker_policy()->secrets.count ||
        !slice_to_number(message->fields[1], INT64_MAX, &keep_ms))
        return;
    struct held_secret *secret = &secrets[index];
    struct slice value = message->fields[2];
    if (value.length && !slice_equals(value, buffer_slice(&secret->value))) {
        buffer_free(&secret->value);
        secret->value.is_secret = true;
        buffer_append(&secret->value, value);
        latest_version++;
        vector_each (credential, &worker_policy()->secrets.items[index]->credentials)
            renew(*credential, value);
    }
    secret->is_available = value.length > 0;
    secret->is_requested = false;
    secret->fresh_until = loop_now() + keep_ms;
    tasks_wake(&secret->waiters);
}

bool credential_is_fresh(const struct credential *credential) {
    return loop_now() < secrets[credential->secret->index].fresh_until;
}

void credential_refresh(const struct credential *credential, struct task *task) {
    struct held_secret *secret = &secrets[credential->secret->index];
    task_wait_in(&secret->waiters, task);
    if (secret->is_requested)
        return;
    secret->is_requested = true;
    struct control_number index;
    worker_tell_keeper(&(struct control_message){CONTROL_WANT_SECRET,
                                                 {control_format_number(&index, credential->secret->index)}});
}

const struct credential_value *credential_value(const struct credential *credential) {
    return secrets[credential->secret->index].is_available ? &credentials[credential->index].current : NULL;
}

uint64_t credentials_version(void) {
    return latest_version;
}

void credential_add_masks(const struct credential *credential, void *masker) {
    const struct held_credential *held = &credentials[credential->index];
    if (held->current.forms)
        masker_add(masker, held->current.forms);
    if (held->previous)
        masker_add(masker, held->previous);
}
