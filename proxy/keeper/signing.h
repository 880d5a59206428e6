/* The keeper's part in a sandbox's use of its caller's ssh-agent: the policy's word on logins, and the audit.
 */
#pragma once

#include "proxy/keeper/session.h"

/* `url` and `alias` are as in CONTROL_CHECK_LOGIN. */
bool signing_check_login(const struct session *session, struct slice url, struct slice alias,
                         struct error *error);
/* Takes a CONTROL_SIGNING, and answers it. */
void signing_audit(const struct session *session, const struct control_message *message);
