/* Checks what a request says against its rule's `git`, `graphql` or `mcp`. Whatever cannot be read with
 * certainty is refused. */
#pragma once

#include "base/buffer.h"
#include "base/url.h"
#include "conf/model/body_rules.h"
#include "conf/model/reason.h"
#include "proxy/common/http/message.h"
#include "proxy/worker/inspect/json_view.h"

enum {
    INSPECTED_SIZE_LIMIT = 4 * 1024 * 1024
};

struct inspection {
    const struct body_rules *rules;
    const struct message *request;
    const struct url *url;
    size_t scanned;

    /* Set once it is decided. */
    enum reason reason;
    struct buffer detail;
    bool may_list_tools;
    struct buffer
        answer; /* if not empty, the refusal in the protocol's own words, for after the whole request */
    const char *answer_type;
};

/* `body` is all that has come so far. False if it takes more to decide. */
bool inspect(struct inspection *inspection, struct slice body, bool is_whole);
void inspection_free(struct inspection *inspection);

/* For the protocols. */

bool inspect_git(struct inspection *inspection, struct slice body, bool is_whole);
void inspect_graphql(struct inspection *inspection, struct slice body);
void inspect_mcp(struct inspection *inspection, struct slice body);

/* The first refusal counts. Both return false. */
bool inspection_refuse(struct inspection *inspection, enum reason reason, struct slice detail);
bool inspection_doubt(struct inspection *inspection, const char *problem);

/* Calls `check` for the object, or for each one of a batch. Refuses a body that is not such JSON. */
void inspection_read_calls(struct inspection *inspection, struct slice body,
                           bool (*check)(struct inspection *, struct slice call));
/* Empty if there is none. Refuses the request if servers could differ on which member it is. */
struct slice inspection_member(struct inspection *inspection, struct slice object, const char *key);

bool is_utf8(struct slice text);
