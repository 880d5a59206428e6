/* The parent proxy: which connections go through it, and CONNECT. */
#pragma once

#include "conf/policy.h"
#include "proxy/io/connection.h"

/* By the name alone; NULL if there is no parent, or the host is an exception. */
const struct parent_settings *parent_for(const struct origin *origin);
bool parent_excepts_address(const struct parent_settings *parent, const struct address *address);

/* False if its password cannot be had. */
bool parent_ask_for_tunnel(const struct parent_settings *parent, const struct origin *origin,
                           struct connection *connection);
/* Consumes the answer and returns its status: 0 while it is incomplete, 502 if it is malformed. */
unsigned parent_read_answer(struct connection *connection, size_t *scanned);
