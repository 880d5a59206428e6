/* A rule's `git`, `graphql` and `mcp`. */
#pragma once

#include "conf/loading/loader.h"

/* The slot of each is a const struct body_rules *. */
value_reader read_git;
value_reader read_graphql;
value_reader read_mcp;
extern const struct shape git_shape;
extern const struct shape graphql_shape;
extern const struct shape mcp_shape;
