/* Covers for paths that are known by name: those in the caller's home, and those that the caller hides. */
#pragma once

#include "netpolicy/sandbox/plan.h"

bool hidden_paths_cover(const struct plan *plan, struct error *error);
