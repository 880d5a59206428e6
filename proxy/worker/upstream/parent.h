/* The parent proxy: which connections go through it, and CONNECT. */
#pragma once

#include "conf/model/policy.h"
#include "proxy/worker/io/connection.h"

bool parent_excepts_address(const struct parent_settings *parent, const struct address *address);

/* Consumes the answer and returns its status: 0 while it is incomplete, 502 if it is malformed. */
unsigned parent_read_answer(struct connection *connection, size_t *scanned);
