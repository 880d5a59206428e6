#include "proxy/keeper/audit_event.h"

#include "base/buffer.h"
#include "base/error.h"
#include "proxy/common/audit_file.h"

#include <time.h>

enum {
    DETAIL_SIZE_LIMIT = 1024
};

void audit_event(int log, const char *event, const struct event_detail *details) {
    struct timespec now;
    char second[sizeof "2000-01-01T00:00:00"];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(second, sizeof second, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &(struct tm){0}));

    AUTO_BUFFER struct buffer line = {0};
    buffer_append_format(&line, "{\"time\":\"%s.%03ldZ\",\"event\":\"%s\"", second, now.tv_nsec / 1000000,
                         event);
    for (const struct event_detail *detail = details; detail->key; detail++) {
        uint64_t number = 0;
        if (!detail->text.length)
            continue;
        buffer_append_format(&line, ",\"%s\":", detail->key);
        if (detail->is_number && slice_to_number(detail->text, INT64_MAX, &number))
            buffer_append_number(&line, number, 10);
        else
            buffer_append_json(&line, slice_first(detail->text, DETAIL_SIZE_LIMIT));
    }
    buffer_append(&line, SLICE("}\n"));
    static bool is_failing;
    static bool is_mid_line;
    if (is_mid_line)
        is_mid_line = !audit_file_write(log, SLICE("\n"), true);
    size_t written = is_mid_line ? 0 : audit_file_write(log, buffer_slice(&line), is_failing);
    is_failing = written < buffer_length(&line);
    is_mid_line |= is_failing && written;
    if (is_failing)
        log_line("cannot write the audit log: %m");
}
