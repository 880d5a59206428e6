/* Shows the audit log. A request's two lines, its decision and its outcome, are shown as one. */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "proxy/common/json.h"

/* Set the first three members, and zero the rest. */
struct viewer {
    const char *sandbox; /* an id or a name; NULL for all */
    bool shows_only_denied;
    bool is_json;

    struct table named; /* the ids of the sandboxes whose name is `sandbox` */
    struct table by_id; /* the requests in `open` and `shown` */
    struct list open;   /* requests whose end has not been read, and that have not been shown */
    struct list shown;  /* requests that have been shown as open */
};

void viewer_take_line(struct viewer *viewer, struct slice line);
void viewer_show_open(struct viewer *viewer);
void viewer_free(struct viewer *viewer);
