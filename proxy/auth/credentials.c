#include "proxy/auth/credentials.h"

#include "proxy/auth/slot.h"
#include "proxy/worker/worker.h"

#include <stdlib.h>

struct held_secret {
    struct buffer value; /* kept for masking while the secret is unavailable */
    uint64_t version;    /* 0 until a value has come */
    bool is_available;
    bool is_requested;
    uint64_t fresh_until;
    struct list waiters;
};

struct held_credential {
    struct credential_value value;
    uint64_t version; /* of the secret that it was made from */
};

static _Thread_local struct held_secret *secrets;
static _Thread_local struct held_credential *credentials;
static _Thread_local uint64_t latest_version = 1;

void credentials_start(void) {
    secrets = memory_new(worker_policy()->secrets.count * sizeof *secrets);
    credentials = memory_new(worker_policy()->credentials.count * sizeof *credentials);
}

static void forget(struct credential_value *value) {
    buffer_free(&value->text);
    if (value->forms)
        mask_forms_release(value->forms);
}

void credentials_stop(void) {
    for (size_t i = 0; i < worker_policy()->secrets.count; i++)
        buffer_free(&secrets[i].value);
    for (size_t i = 0; i < worker_policy()->credentials.count; i++)
        forget(&credentials[i].value);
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
        secret->version = ++latest_version;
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

static const struct credential_value *latest_value(const struct credential *credential) {
    const struct held_secret *secret = &secrets[credential->secret->index];
    struct held_credential *held = &credentials[credential->index];
    if (held->version != secret->version) {
        forget(&held->value);
        *held = (struct held_credential){{{.is_secret = true}, mask_forms_new()}, secret->version};
        slot_fill(&credential->auth, buffer_slice(&secret->value), &held->value.text, held->value.forms);
    }
    return held->version ? &held->value : NULL;
}

const struct credential_value *credential_value(const struct credential *credential) {
    return secrets[credential->secret->index].is_available ? latest_value(credential) : NULL;
}

uint64_t credentials_version(void) {
    return latest_version;
}

void credential_add_masks(const struct credential *credential, void *masker) {
    const struct credential_value *value = latest_value(credential);
    if (value)
        masker_add(masker, value->forms);
}
