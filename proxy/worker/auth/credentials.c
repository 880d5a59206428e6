#include "proxy/worker/auth/credentials.h"

#include "base/system.h"
#include "base/table.h"
#include "proxy/worker/auth/type.h"
#include "proxy/worker/context/keeper_link.h"
#include "proxy/worker/mask/mask.h"

#include <stdlib.h>
#include <string.h>

enum {
    REJECTION_INTERVAL_MS = 10 * SECONDS
};

struct holding {
    struct list link;
    char tenant[NETWORK_NAME_LIMIT + 1];
    struct buffer value;
    uint64_t serial; /* under which the value is masked */
    bool is_available;
    bool is_requested;
    uint64_t fresh_until;
    uint64_t heard_at; /* this and the next are values of credentials_moment() */
    uint64_t changed_at;
    uint64_t next_rejection;
    struct list waiters;
};

struct held_secret {
    struct list link;
    char *name;
    bool is_personal;
    bool is_used;
    uint64_t masks_changed_at;
    struct holding *shared;
    struct list holdings; /* `shared` too */
};

/* A value that replies are searched for. It stays valid after its tenant has gone or its secret has left the
 * policy, so it is kept until the keeper says otherwise. */
struct masked_value {
    struct list link;
    uint64_t serial;
    char *name;
    struct buffer value;
};

struct held_credential {
    struct held_secret *parts[PART_COUNT];
    struct mask_forms *forms;
    uint64_t forms_made_at;
};

static _Thread_local struct {
    struct list secrets;
    struct table by_name; /* secrets by name; with a secret as the scope, its holdings by tenant */
    struct held_credential *credentials;
    size_t credential_count;
    uint64_t moment;
    uint64_t changed_at;
    struct list masked;
    uint64_t strays_changed_at; /* the masked values of secrets that no credential has */
} held;

static struct holding *holding_of(struct list *link) {
    return CONTAINER_OF(link, struct holding, link);
}

static struct holding *holding_for(struct held_secret *secret, struct slice tenant) {
    struct holding *holding = table_get(&held.by_name, secret, tenant);
    if (!holding) {
        holding = memory_new(sizeof *holding);
        slice_to_string(tenant, holding->tenant, sizeof holding->tenant);
        table_put(&held.by_name, secret, tenant, holding);
        list_append(&secret->holdings, &holding->link);
    }
    return holding;
}

static void holding_free(struct held_secret *secret, struct holding *holding) {
    tasks_wake(&holding->waiters);
    table_remove(&held.by_name, secret, slice_of(holding->tenant));
    list_remove(&holding->link);
    buffer_free(&holding->value);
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
    secret->is_used = true;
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
        secret->is_used = false;
    }
    forget_credentials();
    held.credential_count = policy->credentials.count;
    held.credentials = memory_new(held.credential_count * sizeof *held.credentials);
    vector_each (credential, &policy->credentials)
        for (size_t i = 0; i < PART_COUNT; i++)
            if ((*credential)->auth.parts[i])
                held.credentials[(*credential)->index].parts[i] =
                    secret_for((*credential)->auth.parts[i]->name);
    list_each (link, &held.secrets)
        if (!CONTAINER_OF(link, struct held_secret, link)->is_used)
            secret_free(CONTAINER_OF(link, struct held_secret, link));
    held.changed_at = ++held.moment;
}

void credentials_forget_tenant(const char *tenant) {
    list_each (link, &held.secrets) {
        struct held_secret *secret = CONTAINER_OF(link, struct held_secret, link);
        struct holding *holding = table_get(&held.by_name, secret, slice_of(tenant));
        if (holding)
            holding_free(secret, holding);
    }
}

static void note_masks_changed(const char *name) {
    struct held_secret *secret = table_get(&held.by_name, NULL, slice_of(name));
    held.changed_at = *(secret ? &secret->masks_changed_at : &held.strays_changed_at) = held.moment;
}

static void start_masking(uint64_t serial, struct slice name, struct slice value) {
    if (!value.length ||
        slice_has(value, '\n')) /* a certificate or its key, which no origin is sent as text */
        return;
    struct masked_value *masked = memory_new(sizeof *masked);
    *masked = (struct masked_value){
        .serial = serial, .name = memory_format("%.*s", SLICE_ARGS(name)), .value.is_secret = true};
    buffer_append(&masked->value, value);
    list_append(&held.masked, &masked->link);
    note_masks_changed(masked->name);
}

static void stop_masking(struct masked_value *masked) {
    note_masks_changed(masked->name);
    list_remove(&masked->link);
    buffer_free(&masked->value);
    free(masked->name);
    free(masked);
}

void credentials_stop(void) {
    list_each (link, &held.masked)
        stop_masking(CONTAINER_OF(link, struct masked_value, link));
    list_each (link, &held.secrets)
        secret_free(CONTAINER_OF(link, struct held_secret, link));
    forget_credentials();
    table_free(&held.by_name);
}

/* Switches between one shared value and a value for each tenant. Requests that wait for the old kind are
 * woken to ask again. */
static void set_personal(struct held_secret *secret, bool is_personal) {
    if (secret->is_personal == is_personal)
        return;
    secret->is_personal = is_personal;
    list_each (link, &secret->holdings) {
        holding_of(link)->is_requested = false;
        tasks_wake(&holding_of(link)->waiters);
    }
}

static void take_value(struct held_secret *secret, struct slice tenant, struct slice value, uint64_t keep_ms,
                       uint64_t serial) {
    set_personal(secret, tenant.length > 0);
    struct holding *holding = holding_for(secret, tenant);
    bool is_new = value.length && !slice_equals(value, buffer_slice(&holding->value));
    if (is_new || (value.length && serial != holding->serial)) {
        start_masking(serial, slice_of(secret->name), value);
        holding->serial = serial;
    }
    if (is_new) {
        buffer_free(&holding->value);
        holding->value = (struct buffer){.is_secret = true};
        buffer_append(&holding->value, value);
        held.changed_at = holding->changed_at = held.moment;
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
    bool is_for_use = slice_to_number(message->fields[1], INT64_MAX, &keep_ms);
    uint64_t serial = 0;
    if (slice_to_number(message->fields[3], INT64_MAX, &serial) && !message->fields[2].length)
        list_each (link, &held.masked)
            if (CONTAINER_OF(link, struct masked_value, link)->serial == serial)
                stop_masking(CONTAINER_OF(link, struct masked_value, link));
    for (struct slice pairs = message->fields[2]; pairs.length;) {
        struct slice name = slice_take_until(&pairs, 0);
        struct slice value = slice_take_until(&pairs, 0);
        if (!is_for_use)
            start_masking(serial, name, value);
        else if ((secret = table_get(&held.by_name, NULL, name)))
            take_value(secret, message->fields[0], value, keep_ms, serial);
    }
}

uint64_t credentials_moment(void) {
    return held.moment;
}

uint64_t credentials_version(void) {
    return held.changed_at;
}

static struct holding *choose(struct held_secret *secret, const char *tenant) {
    return secret->is_personal ? holding_for(secret, slice_of(tenant)) : secret->shared;
}

static void tell_keeper(enum control_type type, const struct held_secret *secret, const char *tenant) {
    keeper_link_send(&(struct control_message){type, {slice_of(secret->name), slice_of(tenant)}});
}

bool credential_await(const struct credential *credential, const char *tenant, uint64_t moment,
                      struct task *task) {
    for (size_t i = 0; i < PART_COUNT; i++) {
        struct held_secret *secret = held.credentials[credential->index].parts[i];
        struct holding *holding = secret ? choose(secret, tenant) : NULL;
        if (!holding || loop_now() < holding->fresh_until || holding->heard_at > moment)
            continue;
        task_wait_in(&holding->waiters, task);
        if (!holding->is_requested)
            tell_keeper(CONTROL_WANT_SECRET, secret, tenant);
        holding->is_requested = true;
        return false;
    }
    return true;
}

struct credential_values credential_values(const struct credential *credential, const char *tenant) {
    struct credential_values values = {0};
    for (size_t i = 0; i < PART_COUNT; i++) {
        struct held_secret *secret = held.credentials[credential->index].parts[i];
        const struct holding *holding = secret ? choose(secret, tenant) : NULL;
        if (!holding)
            continue;
        if (!holding->is_available)
            return (struct credential_values){0};
        values.parts[i] = buffer_slice(&holding->value);
        values.version = holding->changed_at > values.version ? holding->changed_at : values.version;
    }
    return values;
}

void credential_reject(const struct credential *credential, const char *tenant, uint64_t version) {
    struct held_secret *secret = held.credentials[credential->index].parts[PART_SECRET];
    struct holding *holding = choose(secret, tenant);
    if (holding->changed_at > version || loop_now() < holding->next_rejection)
        return;
    holding->next_rejection = loop_now() + REJECTION_INTERVAL_MS;
    holding->fresh_until = 0;
    tell_keeper(CONTROL_SECRET_REJECTED, secret, tenant);
}

/* A secret that a reload has removed or renamed may have gone to any origin. */
static void add_forms(const struct credential *credential, struct held_credential *own) {
    list_each (link, &held.masked) {
        const struct masked_value *masked = CONTAINER_OF(link, struct masked_value, link);
        const struct held_secret *secret = table_get(&held.by_name, NULL, slice_of(masked->name));
        bool may_have_gone = !secret;
        for (size_t i = 0; i < PART_COUNT; i++)
            may_have_gone |= own->parts[i] == secret;
        if (may_have_gone)
            auth_add_forms(&credential->auth, buffer_slice(&masked->value), own->forms);
    }
}

void credential_add_masks(const struct credential *credential, void *masker) {
    struct held_credential *own = &held.credentials[credential->index];
    bool is_current = own->forms && held.strays_changed_at <= own->forms_made_at;
    for (size_t i = 0; i < PART_COUNT; i++)
        is_current &= !own->parts[i] || own->parts[i]->masks_changed_at <= own->forms_made_at;
    if (!is_current) {
        mask_forms_release(own->forms);
        own->forms = mask_forms_new();
        own->forms_made_at = held.moment;
        add_forms(credential, own);
    }
    masker_add(masker, own->forms);
}
