/* What the worker and the keeper tell each other about a request that waits for a person. */
#pragma once

#include "conf/model/policy.h"
#include "conf/model/reason.h"
#include "proxy/common/digest.h"

enum {
    QUESTION_ID_SIZE = 9,
    HELD_URL_LIMIT = 1024,
};

struct held_request {
    uint64_t serial;      /* its own within one of the worker's loops */
    struct digest digest; /* equal only for requests that would be sent alike */
    char tenant[NETWORK_NAME_LIMIT + 1];
    char method[METHOD_LIMIT + 1];
    bool is_unlisted;     /* no rule allows it */
    bool has_unseen_body; /* so it cannot be approved by itself */
    bool has_cut_url;
    bool only_reads; /* so it matters little how often it is sent */
};

struct hold_decision {
    uint64_t serial;
    enum reason refusal; /* REASON_NONE approves */
    bool must_ask_again; /* the question has closed, and decided nothing about this request */
    bool is_label;       /* it decides nothing, and only names the question */
    char question[QUESTION_ID_SIZE];
};
