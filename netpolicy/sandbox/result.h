/* How a run ended, for the caller, for --json and for the audit log. */
#pragma once

#include "netpolicy/copy/report.h"
#include "netpolicy/limits/cgroup.h"
#include "netpolicy/records/notices.h"
#include "netpolicy/sandbox/learned_rules.h"
#include "netpolicy/sandbox/streams.h"
#include "netpolicy/sandbox/summary.h"

struct result {
    char id[13];
    int exit_code;
    bool is_interrupted; /* a SIGINT to us ended the command */
    bool has_timed_out;
    bool is_truncated;
    struct cgroup_usage usage;
    uint64_t duration_ms;
    uint64_t cpu_ms;
    struct buffer output[STREAM_COUNT]; /* if it was captured */
    struct summary refusals;
    struct learned_rules learned;
    struct notices notices;
    struct copy_report copy;
};

const char *result_status(const struct result *result);
void result_print_json(const struct result *result);
void result_free(struct result *result);
