#include "proxy/worker/audit/audit.h"

#include <errno.h>
#include <unistd.h>

#include "base/json_writer.h"
#include "proxy/common/audit_file.h"
#include "proxy/worker/context/counters.h"

enum {
    REPEAT_SLOT_COUNT = 32,
    REPEAT_WINDOW_MS = 1 * SECONDS,
    RETRY_MS = 1 * SECONDS,
    REFUSAL_BYTE_US = 1000,
    REFUSAL_BURST = 4 * 1024 * 1024,
    LINE_FRAME_SIZE = 65, /* of a line without its `fields` */
};

struct repeat {
    struct buffer fields; /* the line without its time and id; empty if the slot is free */
    char id[AUDIT_ID_SIZE];
    uint64_t count;
};

static _Thread_local struct {
    struct audit_file file;
    struct buffer scratch;
    struct list waiters;
    bool has_news;
    uint64_t incomplete_writes;
    uint64_t dropped;
    uint64_t id_state;
    struct repeat repeats[REPEAT_SLOT_COUNT];
    size_t next_slot;
    struct deadline repeat_window;
    struct deadline retry;
} audit;

/* SplitMix64 is a permutation, so one loop never repeats an id. */
static void make_id(char id[AUDIT_ID_SIZE]) {
    uint64_t value = audit.id_state += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    hex_encode(id, &value, sizeof value);
}

/* Starts a line with its time and id. Returns false if the line must be dropped. */
static bool begin_line(struct json_writer *line, const char id[AUDIT_ID_SIZE]) {
    audit.has_news = true;
    if (audit_file_is_full(&audit.file)) {
        audit.dropped++;
        return false;
    }
    *line = (struct json_writer){&audit.file.lines};
    json_begin_object(line);
    audit_write_time(JSON_KEY(line, "time"));
    json_write_bytes(JSON_KEY(line, "id"), (struct slice){id, AUDIT_ID_SIZE - 1});
    return true;
}

static void end_line(struct json_writer *line) {
    json_end_object(line);
    buffer_append_byte(line->out, '\n');
}

static void write_or_null(struct json_writer *json, struct slice value) {
    if (value.length)
        json_write_bytes(json, value);
    else
        json_write_null(json);
}

void audit_describe(const struct attempt *attempt, bool with_query, struct buffer *out) {
    if (attempt->subject.length || !attempt->url) {
        buffer_append_percent_encoded(out, attempt->subject, ":/.-_[]");
        return;
    }
    origin_append(&attempt->url->origin, out);
    buffer_append_percent_encoded(out, attempt->url->path, URL_PUNCTUATION);
    struct slice query = with_query ? attempt->url->query : SLICE("");
    for (struct query_item item; query_next(&query, &item);) {
        /* An item without "=" may be a bare value, and so may what follows a ";". Values may be secret, so
         * both are left out. */
        if (item.whole.data[0] != ';')
            buffer_append_percent_encoded(
                out, slice_first(item.whole, item.has_value ? item.name.length + 2 : 1), URL_PUNCTUATION);
    }
}

static void write_names(struct json_writer *json, const struct attempt *attempt) {
    if (attempt->names)
        json_write_raw(json, slice_of(attempt->names));
}

static void write_decision(struct json_writer *json, const struct attempt *attempt, enum reason reason,
                           const char *detail) {
    const struct rule *rule = attempt->rule;
    buffer_clear(&audit.scratch);
    audit_describe(attempt, true, &audit.scratch);
    write_or_null(JSON_KEY(json, "sandbox"), slice_of(attempt->sandbox));
    write_names(json, attempt);
    write_or_null(JSON_KEY(json, "via"), slice_of(attempt->via));
    write_or_null(JSON_KEY(json, "method"), attempt->method);
    write_or_null(JSON_KEY(json, "url"), buffer_slice(&audit.scratch));
    json_write_bytes(JSON_KEY(json, "decision"), reason ? SLICE("deny") : SLICE("allow"));
    write_or_null(JSON_KEY(json, "reason"), slice_of(reasons[reason].name));
    write_or_null(JSON_KEY(json, "rule"), slice_of(rule ? rule->url : NULL));
    write_or_null(JSON_KEY(json, "secret"),
                  slice_of(rule && rule->credential ? rule->credential->secret->name : NULL));
    if (attempt->question)
        write_or_null(JSON_KEY(json, "question"), slice_of(attempt->question));
    if (detail)
        write_or_null(JSON_KEY(json, "detail"), slice_of(detail));
}

static void close_repeat(struct repeat *repeat) {
    struct json_writer line;
    if (repeat->count && begin_line(&line, repeat->id)) {
        json_write_raw(&line, buffer_slice(&repeat->fields));
        json_write_number(JSON_KEY(&line, "repeats"), repeat->count);
        end_line(&line);
    }
    repeat->count = 0;
    buffer_free(&repeat->fields);
}

static void close_repeats(struct deadline *window) {
    deadline_cancel(window);
    for (size_t i = 0; i < REPEAT_SLOT_COUNT; i++)
        close_repeat(&audit.repeats[i]);
}

static bool log_refusal(struct attempt *attempt, enum reason reason, const char *detail) {
    struct buffer fields = {0};
    write_decision(&(struct json_writer){&fields}, attempt, reason, detail);
    for (struct repeat *repeat = audit.repeats; repeat < audit.repeats + REPEAT_SLOT_COUNT; repeat++)
        if (slice_equals(buffer_slice(&repeat->fields), buffer_slice(&fields))) {
            repeat->count++;
            memcpy(attempt->id, repeat->id, AUDIT_ID_SIZE);
            buffer_free(&fields);
            return false;
        }
    if (attempt->allowance &&
        !bucket_take(attempt->allowance, (buffer_length(&fields) + LINE_FRAME_SIZE) * REFUSAL_BYTE_US,
                     (uint64_t)REFUSAL_BURST * REFUSAL_BYTE_US)) {
        struct attempt flood = {.sandbox = attempt->sandbox, .names = attempt->names};
        buffer_free(&fields);
        bool is_new = audit_decision(&flood, REASON_REFUSAL_FLOOD, NULL);
        memcpy(attempt->id, flood.id, AUDIT_ID_SIZE);
        return is_new;
    }
    struct repeat *repeat = &audit.repeats[audit.next_slot++ % REPEAT_SLOT_COUNT];
    close_repeat(repeat);
    repeat->fields = fields;
    memcpy(repeat->id, attempt->id, AUDIT_ID_SIZE);
    if (!list_is_linked(&audit.repeat_window.link))
        deadline_set(&audit.repeat_window, REPEAT_WINDOW_MS);
    struct json_writer line;
    if (begin_line(&line, attempt->id)) {
        json_write_raw(&line, buffer_slice(&fields));
        end_line(&line);
    }
    return true;
}

bool audit_decision(struct attempt *attempt, enum reason reason, const char *detail) {
    make_id(attempt->id);
    if (reason)
        return log_refusal(attempt, reason, detail);
    struct json_writer line;
    if (begin_line(&line, attempt->id)) {
        write_decision(&line, attempt, reason, detail);
        end_line(&line);
    }
    return true;
}

void audit_outcome(const struct attempt *attempt, const struct outcome *outcome) {
    struct json_writer *json = &(struct json_writer){0};
    if (!begin_line(json, attempt->id))
        return;
    write_names(json, attempt);
    json_write_number(JSON_KEY(json, "status"), outcome->status);
    json_write_number(JSON_KEY(json, "bytes_up"), outcome->bytes_up);
    json_write_number(JSON_KEY(json, "bytes_down"), outcome->bytes_down);
    json_write_number(JSON_KEY(json, "ms"), outcome->milliseconds);
    if (outcome->failure)
        write_or_null(JSON_KEY(json, "error"), slice_of(reasons[outcome->failure].name));
    if (outcome->detail)
        write_or_null(JSON_KEY(json, "detail"), slice_of(outcome->detail));
    end_line(json);
}

void audit_write(void) {
    if (!audit.has_news)
        return;
    audit.has_news = false;
    bool was_failing = audit.file.is_failing;
    uint64_t dropped = audit.dropped;
    audit_file_flush(&audit.file);
    counter_add(COUNTER_AUDIT_FAILING, audit.file.is_failing - was_failing);
    if (audit.file.is_failing) {
        if (!was_failing)
            log_line("cannot write the audit log: %m; no request goes out until that is mended");
        deadline_set(&audit.retry, RETRY_MS);
    } else if (was_failing) {
        log_line("the audit log can be written again; %llu lines were lost", (unsigned long long)dropped);
        audit.dropped = 0;
    }
    /* A waiter's own line may be among those dropped. */
    audit.incomplete_writes += audit.file.is_failing || dropped;
    tasks_wake(&audit.waiters);
}

static void on_retry(struct deadline *retry) {
    audit.has_news = true;
}

uint64_t audit_await_write(struct task *task) {
    audit.has_news = true; /* the task's line may be left over from a write that failed */
    task_wait_in(&audit.waiters, task);
    return audit.incomplete_writes;
}

bool audit_is_written(uint64_t ticket) {
    return ticket == audit.incomplete_writes;
}

bool audit_is_failing(void) {
    return audit.file.is_failing;
}

void audit_settle(void) {
    close_repeats(&audit.repeat_window);
    audit_write();
}

void audit_use_file(int descriptor) {
    audit_write();
    audit_file_use(&audit.file, descriptor);
    audit.has_news = audit.file.is_failing;
}

void audit_start(void) {
    audit.file.descriptor = -1;
    audit.repeat_window.expire = close_repeats;
    audit.retry.expire = on_retry;
    random_fill(&audit.id_state, sizeof audit.id_state);
}

void audit_stop(void) {
    audit_settle();
    deadline_cancel(&audit.retry);
    audit_file_close(&audit.file);
    buffer_free(&audit.scratch);
}
