#include "proxy/auth/credentials.h"

#include "base/system.h"
#include "base/table.h"
#include "proxy/auth/type.h"
#include "proxy/exchange/mask.h"
#include "proxy/worker/worker.h"

#include <stdlib.h>
#include <string.h>

enum {
    REJECTION_INTERVAL_MS = 10 * SECONDS
};

/* Both values stay for masking while the secret is unavailable. */
struct holding {
    struct list link;
    char holder[NETWORK_NAME_LIMIT + 1];
    struct buffer value;
    struct buffer previous; /* a key often stays valid for a while after it is replaced */
    bool is_available;
    bool is_requested;
    uint64_t fresh_until;
    uint64_t heard_at; /* these two are moments */
    uint64_t changed_at;
    uint64_t next_rejection;
    struct list waiters;
};

struct held_secret {
    struct list link;
    char *name;
    bool is_personal;
    uint64_t changed_at;
    struct holding *shared;
    struct list holdings; /* `shared` too */
};

struct held_credential {
    struct held_secret *parts[PART_COUNT];
    struct mask_forms *forms;
    uint64_t forms_made_at;
};

static _Thread_local struct {
    struct list secrets;
    struct table by_name; /* secrets, and in the scope of each its holdings */
    struct held_credential *credentials;
    size_t credential_count;
    uint64_t moment;
    uint64_t changed_at;
} held;

static struct holding *holding_of(struct list *link) {
    return CONTAINER_OF(link, struct holding, link);
}

static struct holding *holding_for(struct held_secret *secret, struct slice holder) {
    struct holding *holding = table_get(&held.by_name, secret, holder);
    if (!holding) {
        holding = memory_new(sizeof *holding);
        slice_to_string(holder, holding->holder, sizeof holding->holder);
        table_put(&held.by_name, secret, holder, holding);
        list_append(&secret->holdings, &holding->link);
    }
    return holding;
}

static void holding_free(struct held_secret *secret, struct holding *holding) {
    tasks_wake(&holding->waiters);
    table_remove(&held.by_name, secret, slice_of(holding->holder));
    list_remove(&holding->link);
    buffer_free(&holding->value);
    buffer_free(&holding->previous);
    free(holding);
}

static struct held_secret *secret_for(const char *name) {
    struct held_secret *secret = table_get(&held.by_name, NULL, slice_of(name));
    if (!secret) {
        secret = memory_new(sizeof *secret);
        secret->name = memory_require(strdup(name));
        secret->shared = holding_for(secret, SLICE(""));
        table_put(&held.by_name, NULL, slice_of(name), secret);
        list_append(&held.secrets, &secret->link);
    }
    return secret;
}

static void secret_free(struct held_secret *secret) {
    list_each (link, &secret->holdings)
        holding_free(secret, holding_of(link));
    table_remove(&held.by_name, NULL, slice_of(secret->name));
    list_remove(&secret->link);
    free(secret->name);
    free(secret);
}

static void forget_credentials(void) {
    while (held.credential_count)
        mask_forms_release(held.credentials[--held.credential_count].forms);
    free(held.credentials);
}

void credentials_use_policy(const struct policy *policy) {
    list_each (link, &held.secrets) {
        struct held_secret *secret = CONTAINER_OF(link, struct held_secret, link);
        list_each (other, &secret->holdings) {
            holding_of(other)->is_available = holding_of(other)->is_requested = false;
            holding_of(other)->fresh_until = holding_of(other)->heard_at = 0;
        }
        if (!policy_secret(policy, slice_of(secret->name)))
            secret_free(secret);
    }
    forget_credentials();
    held.credential_count = policy->credentials.count;
    held.credentials = memory_new(held.credential_count * sizeof *held.credentials);
    vector_each (credential, &policy->credentials)
        for (size_t i = 0; i < PART_COUNT; i++)
            if ((*credential)->auth.parts[i])
                held.credentials[(*credential)->index].parts[i] =
                    secret_for((*credential)->auth.parts[i]->name);
    held.changed_at = ++held.moment;
}

void credentials_forget_holder(const char *holder) {
    list_each (link, &held.secrets) {
        struct held_secret *secret = CONTAINER_OF(link, struct held_secret, link);
        struct holding *holding = table_get(&held.by_name, secret, slice_of(holder));
        if (holding) {
            holding_free(secret, holding);
            held.changed_at = secret->changed_at = ++held.moment;
        }
    }
}

void credentials_stop(void) {
    list_each (link, &held.secrets)
        secret_free(CONTAINER_OF(link, struct held_secret, link));
    forget_credentials();
    table_free(&held.by_name);
}

/* Whoever waits for the other kind of value must look again. */
static void set_personal(struct held_secret *secret, bool is_personal) {
    if (secret->is_personal == is_personal)
        return;
    secret->is_personal = is_personal;
    list_each (link, &secret->holdings) {
        holding_of(link)->is_requested = false;
        tasks_wake(&holding_of(link)->waiters);
    }
}

static void take_value(struct held_secret *secret, struct slice holder, struct slice value,
                       uint64_t keep_ms) {
    set_personal(secret, holder.length > 0);
    struct holding *holding = holding_for(secret, holder);
    if (value.length && !slice_equals(value, buffer_slice(&holding->value))) {
        buffer_free(&holding->previous);
        holding->previous = holding->value;
        holding->value = (struct buffer){.is_secret = true};
        buffer_append(&holding->value, value);
        held.changed_at = secret->changed_at = holding->changed_at = held.moment;
    }
    holding->is_available = value.length > 0;
    holding->is_requested = false;
    holding->fresh_until = loop_now() + keep_ms;
    holding->heard_at = held.moment;
    tasks_wake(&holding->waiters);
}

void credentials_on_message(const struct control_message *message) {
    struct held_secret *secret = NULL;
    uint64_t keep_ms = 0;
    held.moment++;
    if (message->type == CONTROL_SECRET_PERSONAL &&
        (secret = table_get(&held.by_name, NULL, message->fields[0])))
        set_personal(secret, true);
    slice_to_number(message->fields[1], INT64_MAX, &keep_ms);
    for (struct slice pairs = message->fields[2]; pairs.length;) {
        secret = table_get(&held.by_name, NULL, slice_take_until(&pairs, 0));
        struct slice value = slice_take_until(&pairs, 0);
        if (secret)
            take_value(secret, message->fields[0], value, keep_ms);
    }
}

uint64_t credentials_moment(void) {
    return held.moment;
}

uint64_t credentials_version(void) {
    return held.changed_at;
}

static struct holding *choose(struct held_secret *secret, const char *holder) {
    return secret->is_personal ? holding_for(secret, slice_of(holder)) : secret->shared;
}

static void tell_keeper(enum control_type type, const struct held_secret *secret, const char *holder) {
    worker_tell_keeper(&(struct control_message){type, {slice_of(secret->name), slice_of(holder)}});
}

bool credential_await(const struct credential *credential, const char *holder, uint64_t moment,
                      struct task *task) {
    for (size_t i = 0; i < PART_COUNT; i++) {
        struct held_secret *secret = held.credentials[credential->index].parts[i];
        struct holding *holding = secret ? choose(secret, holder) : NULL;
        if (!holding || loop_now() < holding->fresh_until || holding->heard_at > moment)
            continue;
        task_wait_in(&holding->waiters, task);
        if (!holding->is_requested)
            tell_keeper(CONTROL_WANT_SECRET, secret, holder);
        holding->is_requested = true;
        return false;
    }
    return true;
}

struct credential_values credential_values(const struct credential *credential, const char *holder) {
    struct credential_values values = {0};
    for (size_t i = 0; i < PART_COUNT; i++) {
        struct held_secret *secret = held.credentials[credential->index].parts[i];
        const struct holding *holding = secret ? choose(secret, holder) : NULL;
        if (!holding)
            continue;
        if (!holding->is_available)
            return (struct credential_values){0};
        values.parts[i] = buffer_slice(&holding->value);
        values.version = holding->changed_at > values.version ? holding->changed_at : values.version;
    }
    return values;
}

void credential_reject(const struct credential *credential, const char *holder, uint64_t version) {
    struct held_secret *secret = held.credentials[credential->index].parts[PART_SECRET];
    struct holding *holding = choose(secret, holder);
    if (holding->changed_at > version || loop_now() < holding->next_rejection)
        return;
    holding->next_rejection = loop_now() + REJECTION_INTERVAL_MS;
    holding->fresh_until = 0;
    tell_keeper(CONTROL_SECRET_REJECTED, secret, holder);
}

static void add_forms(const struct auth *auth, const struct held_secret *secret, struct mask_forms *forms) {
    list_each (link, &secret->holdings) {
        const struct holding *holding = holding_of(link);
        if (buffer_length(&holding->value))
            auth_add_forms(auth, buffer_slice(&holding->value), forms);
        if (buffer_length(&holding->previous))
            auth_add_forms(auth, buffer_slice(&holding->previous), forms);
    }
}

void credential_add_masks(const struct credential *credential, void *masker) {
    struct held_credential *own = &held.credentials[credential->index];
    bool is_current = own->forms != NULL;
    for (size_t i = 0; i < PART_COUNT; i++)
        is_current &= !own->parts[i] || own->parts[i]->changed_at <= own->forms_made_at;
    if (!is_current) {
        mask_forms_release(own->forms);
        own->forms = mask_forms_new();
        own->forms_made_at = held.moment;
        for (size_t i = 0; i < PART_COUNT; i++)
            if (own->parts[i])
                add_forms(&credential->auth, own->parts[i], own->forms);
    }
    masker_add(masker, own->forms);
}
