/* Finds the job that has a socket open, so that a refusal reaches the command that caused it. */
#pragma once

#include "base/slice.h"

#define OWNER_UNKNOWN UINT64_MAX

/* `protocol` is "tcp" or "udp", and `port` is the socket's own. Returns what members_job_of() does, or
 * OWNER_UNKNOWN if the socket is closed, is not alone on its port, or takes too long to find. */
uint64_t owners_find(struct slice protocol, uint16_t port);
