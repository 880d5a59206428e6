/* The secrets that this loop holds. It asks the keeper for one when its copy has grown old. The `tenant`
 * argument is a tenant's name, and matters only for a secret of which each tenant has its own value. */
#pragma once

#include "base/control.h"
#include "conf/model/policy.h"
#include "proxy/common/event/loop.h"

/* Old values are still masked under the new policy, but are fetched again before they are sent. */
void credentials_use_policy(const struct policy *policy);
void credentials_forget_tenant(const char *tenant);
void credentials_stop(void);

/* For CONTROL_SECRETS and CONTROL_SECRET_PERSONAL. */
void credentials_on_message(const struct control_message *message);

/* A counter that grows with each message from the keeper, for telling which came after a request began. */
uint64_t credentials_moment(void);

/* Whether the keeper's last word on each part is still fresh, or came after `moment`. If not, the task is
 * scheduled when it is worth asking again. */
bool credential_await(const struct credential *credential, const char *tenant, uint64_t moment,
                      struct task *task);

/* Valid until the loop next reads from the keeper. */
struct credential_values {
    struct slice parts[PART_COUNT];
    uint64_t version; /* the moment of the last change; 0 if a part could not be had */
};
struct credential_values credential_values(const struct credential *credential, const char *tenant);

/* An origin has answered 401 to this version. */
void credential_reject(const struct credential *credential, const char *tenant, uint64_t version);

/* Above 0, and greater after any value has changed. */
uint64_t credentials_version(void);

/* Adds the forms of every value of its secrets that may still be valid, whoever holds or held it. */
void credential_add_masks(const struct credential *credential, void *masker);
