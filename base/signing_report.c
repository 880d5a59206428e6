#include "base/signing_report.h"

struct control_message signing_report_pack(const struct signing_report *report, struct buffer *storage) {
    buffer_append_format(storage, "%.*s %.*s %.*s %.*s ", SLICE_ARGS(report->kind), SLICE_ARGS(report->url),
                         SLICE_ARGS(report->key), SLICE_ARGS(report->host_key));
    buffer_append(storage, report->digest);
    return (struct control_message){CONTROL_SIGNING, {buffer_slice(storage), report->user, report->why}};
}

struct signing_report signing_report_unpack(const struct control_message *message) {
    struct signing_report report = {.user = message->fields[1], .why = message->fields[SIGNING_WHY_FIELD]};
    struct slice words = message->fields[0];
    struct slice *parts[] = {&report.kind, &report.url, &report.key, &report.host_key, &report.digest};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        *parts[i] = slice_take_until(&words, ' ');
    return report;
}
