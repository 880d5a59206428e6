/* Finds the processes of one job, also those that have left its session or lost their parent.
 *
 * Each inherits a mark: a hard RLIMIT_RSS, which Linux and gVisor keep but do not enforce. That needs no
 * cgroup and no process that stays behind. A process can lower the limit and so shed the mark, but gains
 * nothing by it, since what a command leaves in the background may stay anyway. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

void members_join(uint64_t serial); /* in the job's first process */
/* The serial of the job that started the process, or 0 if it has no mark. */
uint64_t members_job_of(pid_t process);
/* Signals those with its mark or in its session, and returns whether there was any. With signal 0 it only
 * looks. */
bool members_signal(uint64_t serial, pid_t session, int number);
