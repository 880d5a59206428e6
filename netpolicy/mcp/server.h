/* The dialect of `netpolicy mcp`: the Model Context Protocol, as lines of JSON-RPC. It keeps no state of its
 * own, so it serves both the versions that begin with `initialize` and those in which each request names its
 * version. */
#pragma once

#include "netpolicy/session/session.h"

extern const struct dialect mcp_dialect;
