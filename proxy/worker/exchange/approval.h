/* Holds a request until the keeper has a person's answer for it. */
#pragma once

#include "base/control.h"
#include "proxy/common/held_request.h"

struct exchange;

/* A zeroed one has asked nothing. */
struct approval {
    enum {
        APPROVAL_UNASKED,
        APPROVAL_AWAITED,
        APPROVAL_DECIDED,
    } state;
    struct digest terms; /* of the rule that it was asked under */
    struct hold_decision decision;
};

/* Returns false while there is no decision; the exchange's task runs when there may be one. An earlier
 * question or answer stands unless a reload has changed the terms on which the request would be sent. */
bool approval_await(struct exchange *exchange, enum reason *refusal);
bool approval_is_given(const struct approval *approval);
void approval_withdraw(struct approval *approval); /* does nothing unless it is awaited */

void approvals_on_decision(const struct control_message *message);
void approvals_write_body(const struct control_message *message); /* for a CONTROL_GET_BODY */
