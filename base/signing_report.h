/* A CONTROL_SIGNING: a sandbox's request to its ssh-agent, on the way to the audit log. */
#pragma once

#include "base/control.h"

/* Any part may be empty. */
struct signing_report {
    struct slice kind; /* "git", "login" or "other" */
    struct slice why;  /* it is refused */
    struct slice url;  /* of a login: tcp://HOST:PORT */
    struct slice key;  /* a fingerprint, as is the next */
    struct slice host_key;
    struct slice digest;
    struct slice user; /* the only part that the sandbox writes, and that may have any byte */
};

enum {
    SIGNING_WHY_FIELD = 2,
    SIGNING_OWN_FIELD, /* the report leaves this field to the filter and the launcher */
};

struct control_message signing_report_pack(const struct signing_report *report, struct buffer *storage);
struct signing_report signing_report_unpack(const struct control_message *message);
