/* The launcher's side of the processes that guard a sandbox's mounts: a gate and a sweeper for each writable
 * one, and one watcher for all covers. */
#pragma once

#include "netpolicy/mounts/mount.h"
#include "netpolicy/records/notices.h"
#include "netpolicy/records/record.h"

struct guard {
    const char *role;
    const struct fact *mount; /* NULL for the watcher, which serves all mounts */
    pid_t pid;
    int socket;
};

/* The caller sets the first four members and zeroes the rest. */
struct guards {
    struct arena *arena;
    struct notices *notices;
    fact_vector *facts; /* those of the survey */
    bool needs_watcher; /* even if nothing is covered */
    VECTOR(struct guard) all;
    struct record record;
    int watcher;  /* a socket to the watcher; 0 if there is none */
    int hang_ups; /* becomes readable if a guard ends; 0 if there are none */
};

/* Call these in this order. guards_recover() sweeps the mounts of runs that crashed, and comes before the
 * survey. */
void guards_recover(struct guards *guards);
bool guards_start(struct guards *guards, const char *id, const mount_vector *mounts, struct error *error);
bool guards_show_sandbox(const struct guards *guards, pid_t init, struct error *error);
bool guards_await(const struct guards *guards, struct error *error);
/* Call this once the sandbox has ended or the launch has failed. It returns false if a guard could not do its
 * work. */
bool guards_finish(struct guards *guards);
