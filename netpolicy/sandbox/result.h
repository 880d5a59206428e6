/* How a run ended, for the caller, for --json and for the audit log. */
#pragma once

#include "base/json_writer.h"
#include "netpolicy/copy/report.h"
#include "netpolicy/limits/cgroup.h"
#include "netpolicy/records/notices.h"
#include "netpolicy/sandbox/learned_rules.h"
#include "netpolicy/sandbox/streams.h"
#include "netpolicy/sandbox/summary.h"

struct result {
    char id[13];
    uint64_t serial; /* of a later command that was started */
    int exit_code;
    bool is_interrupted; /* a SIGINT to us ended the command */
    bool has_timed_out;
    bool is_truncated;
    bool is_root_full; /* an image's writable layer had no room left */
    struct cgroup_usage usage;
    uint64_t duration_ms;
    uint64_t cpu_ms;
    struct buffer output[STREAM_COUNT]; /* if it was captured */
    struct buffer model_usage;          /* a JSON object, or empty if no model was called */
    struct buffer model_usage_sentence;
    struct summary refusals;
    struct learned_rules learned;
    struct notices notices;
    struct copy_report copy;
};

const char *result_status(const struct result *result);
bool result_has_hit(const struct result *result, enum amount limit);
/* Tells the user: in the captured standard error, or else on ours. `lines` are whole, as log_line() writes
 * them. */
void result_say(struct result *result, bool is_captured, struct slice lines);
/* Appends a line for each limit that was hit, unless --json has a field for it. */
void result_explain_limits(const struct result *result, bool is_captured, struct buffer *lines);
/* Moves the captured output into the result. A command that succeeded has failed if its output was lost. */
void result_take_streams(struct result *result, struct streams *streams);
/* Keeps the fields of a CONTROL_USAGE, unless the first is not a JSON object on one line. */
void result_take_model_usage(struct result *result, struct slice object, struct slice sentence);
/* The members of a JSON object that say how the command ended, without its output. */
void result_write_ending(struct json_writer *json, const struct result *result);
/* Prints it as JSON, or else the refusals, notices and usage. A private proxy takes flags, so the advice
 * differs. */
void result_print(const struct result *result, bool is_json, bool has_private_proxy);
void result_write_refusals(struct json_writer *json, const struct summary *refusals); /* an array */
void result_free(struct result *result);
