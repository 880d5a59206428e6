/* Shows the audit log's lines, with each request's two on one. */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "proxy/common/json.h"

/* Set the first three, and zero the rest. */
struct viewer {
    const char *sandbox; /* an id or a name; NULL for all */
    bool shows_only_denied;
    bool is_json;

    struct table named; /* the ids that have that name */
    struct table by_id;
    struct list open; /* requests whose end has not been read, and that have not been shown */
    struct list shown;
};

void viewer_take_line(struct viewer *viewer, struct slice line);
void viewer_show_open(struct viewer *viewer);
void viewer_free(struct viewer *viewer);
