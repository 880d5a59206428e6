#include "netpolicy/copy/copies.h"

bool copies_open(struct plan *plan, const char *name, struct error *error) {
    return !plan->settings.lists[WISH_COPIED].count || fail(error, "this build makes no copies");
}

void copies_close(struct plan *plan, bool has_run, struct copy_report *report) {
}

void copy_report_print(const struct copy_report *report) {
}

void copy_report_append_json(const struct copy_report *report, struct buffer *out) {
    buffer_append(out, SLICE("null"));
}

void copy_report_free(struct copy_report *report) {
    buffer_free(&report->json);
}
