/* What a run says of its copy when it ends. A zeroed report says nothing. */
#pragma once

#include "base/json_writer.h"

struct copy_report {
    struct buffer text;
    struct buffer json;
    bool is_kept;
};

void copy_report_print(const struct copy_report *report);
void copy_report_write_json(struct json_writer *json, const struct copy_report *report); /* null for none */
void copy_report_free(struct copy_report *report);
