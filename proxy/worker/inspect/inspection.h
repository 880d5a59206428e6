/* Checks what a request says against its rule's `git`, `graphql` or `mcp`. Whatever cannot be read with
 * certainty is refused. */
#pragma once

#include "base/buffer.h"
#include "base/json_slice.h"
#include "base/url.h"
#include "conf/model/body_rules.h"
#include "conf/model/reason.h"
#include "proxy/common/http/message.h"
#include "proxy/worker/inspect/actions.h"

enum {
    INSPECTED_SIZE_LIMIT = 4 * 1024 * 1024
};

struct inspection {
    const struct body_rules *rules;
    const struct message *request;
    const struct url *url;
    bool asks_about_all; /* the rule itself has `ask: true` */
    size_t scanned;      /* how much of a git push has been looked at */

    /* These are set once the request is decided. */
    bool has_passed;
    enum reason reason;
    struct buffer detail;
    bool may_list_tools;
    struct actions actions; /* only if it may ask */
    /* If not empty, a refusal in the protocol's own format, for `reason` or for want of approval. It is sent
     * once the whole request has come. */
    struct buffer answer;
    const char *answer_type;
};

/* `body` is all of the body that has come so far. Returns false if more of it is needed to decide. */
bool inspect(struct inspection *inspection, struct slice body, bool is_whole);
void inspection_free(struct inspection *inspection);

static inline bool inspection_asks(const struct inspection *inspection) {
    return buffer_length(&inspection->actions.headline) > 0;
}

/* The rest is for the files that read each protocol. */

static inline bool inspection_may_ask(const struct inspection *inspection) {
    return inspection->asks_about_all || body_rules_ask(inspection->rules);
}

bool inspect_git(struct inspection *inspection, struct slice body, bool is_whole);
void inspect_graphql(struct inspection *inspection, struct slice body);
void inspect_mcp(struct inspection *inspection, struct slice body);

/* Only the first refusal is recorded. inspection_doubt() refuses a body as unreadable. Both return false. */
bool inspection_refuse(struct inspection *inspection, enum reason reason, struct slice detail);
bool inspection_doubt(struct inspection *inspection, const char *problem);

/* Calls `check` for the JSON object in the body, or for each object of a batch. Refuses any other body. */
void inspection_read_calls(struct inspection *inspection, struct slice body,
                           bool (*check)(struct inspection *, struct slice call));

struct wanted_member {
    const char *key;     /* the caller sets this, and zeroes the rest */
    struct slice value;  /* read it through inspection_member() */
    const char *problem; /* why servers could differ on which member has this key, or NULL */
};

/* Looks for all the keys in one pass over an object, and returns how many members the object has. */
size_t inspection_find_members(struct slice object, struct wanted_member *wanted, size_t count);
/* Returns the value that was found, or an empty slice. Refuses the request if the key is repeated or is spelt
 * in another letter case, since servers differ on which member they would take. */
struct slice inspection_member(struct inspection *inspection, const struct wanted_member *wanted);
