#include "netpolicy/copy/report.h"

#include "base/file.h"

#include <unistd.h>

void copy_report_print(const struct copy_report *report) {
    descriptor_write(STDERR_FILENO, buffer_slice(&report->text)); /* a failure here has nowhere to go */
}

void copy_report_write_json(struct json_writer *json, const struct copy_report *report) {
    json_write_raw(json, buffer_length(&report->json) ? buffer_slice(&report->json) : SLICE("null"));
}

void copy_report_free(struct copy_report *report) {
    buffer_free(&report->text);
    buffer_free(&report->json);
}
