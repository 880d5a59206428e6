/* The file that holds a run's facts. While a mount is still to be swept it is on disk, and locked for as long
 * as the launcher or a sweeper lives, so that the next launch can finish what a crash cut short. */
#pragma once

#include "base/error.h"
#include "netpolicy/records/facts.h"

struct record {
    int file;         /* 0 if there is none */
    const char *path; /* or NULL */
};

bool record_make(struct record *record, struct arena *arena, const char *id, const fact_vector *facts,
                 struct error *error);
/* The record stays on disk unless `is_done`. */
void record_close(struct record *record, bool is_done);

typedef void record_visitor(struct record *record, void *context);
/* Visits each record that no process has locked. The visitor closes it. */
void records_visit_abandoned(struct arena *arena, record_visitor *visit, void *context);
/* Whether `test` holds for the facts of any run that has a writable mount still to be swept. */
bool records_any(bool (*test)(const fact_vector *facts, const void *context), const void *context);
