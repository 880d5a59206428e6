/* The credentials that this loop holds. It asks the keeper for a secret when its copy has grown old. */
#pragma once

#include "base/control.h"
#include "conf/policy.h"
#include "proxy/exchange/mask.h"
#include "proxy/io/loop.h"

/* Valid until the loop next reads from the keeper. */
struct credential_value {
    struct buffer text; /* the header's value, or the encoded query parameter's */
    struct mask_forms *forms;
};

void credentials_start(void);
void credentials_stop(void);
void credentials_on_secret(const struct control_message *message);

/* If it is not, credential_refresh() schedules the task once the keeper has answered. */
bool credential_is_fresh(const struct credential *credential);
void credential_refresh(const struct credential *credential, struct task *task);
/* What the keeper last said: NULL if the secret could not be had. */
const struct credential_value *credential_value(const struct credential *credential);
/* Above 0, and greater after any secret has changed. */
uint64_t credentials_version(void);
/* Adds the forms of the last two values that were had. */
void credential_add_masks(const struct credential *credential, void *masker);
