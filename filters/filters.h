/* The system call filters, as data. A call that an architecture lacks is left out of its filter. */
#pragma once

#include "base/system_calls.h"

#include <stddef.h>
#include <stdint.h>

#define INT_BITS 0xffffffffU /* the kernel ignores the rest of an int argument, so a filter must too */

#define ASK_LISTENER (-1) /* as a rule's `error`, this hands the call to a listening process */
#define PRETEND (-2)      /* and this lets it succeed without doing anything */

/* Holds if (argument & mask) == value. A condition whose mask is 0 is unused. */
struct condition {
    unsigned argument;
    uint64_t mask;
    uint64_t value;
};

struct call_rule {
    const char *calls; /* names, with spaces between */
    int error;         /* 0 allows */
    struct condition conditions[2];
};

struct filter_table {
    int default_error;
    const struct call_rule *rules; /* ends with a zeroed one */
};

extern const struct filter_table sandbox_filter;
extern const struct filter_table sandbox_arguments_filter;
extern const struct filter_table no_setuid_files_filter;
extern const struct filter_table no_memory_files_filter;
extern const struct filter_table holder_filter;
extern const struct filter_table container_holder_filter;
extern const struct filter_table publisher_filter;
extern const struct filter_table ssh_filter;
extern const struct filter_table socket_relay_filter;
extern const struct filter_table worker_filter;
extern const struct filter_table gate_filter;
extern const struct filter_table watcher_filter;
extern const struct filter_table sweeper_filter;
extern const struct filter_table meter_filter;
extern const struct filter_table removals_filter;
extern const struct filter_table copy_reader_filter;
extern const struct filter_table modes_filter;
extern const struct filter_table modes_and_removals_filter;
extern const struct filter_table one_owner_filter;
extern const struct filter_table one_user_filter;
extern const struct filter_table shielded_init_filter;
extern const struct filter_table container_filter;
