/* For the harnesses of body rules. */
#pragma once

#include "proxy/worker/inspect/inspection.h"
#include "tests/fuzz/fuzz.h"

/* Pushes to refs/heads/agent/ and deletions in refs/heads/agent/tmp/; the mutation addComment; the tools
 * get_*, and `comment` with a `repo` in acme/. */
const struct body_rules *inspecting_rules(enum body_kind kind);
/* Inspects a POST of the body, in pieces if there is a seed. `answer` may be NULL. */
enum reason inspecting_judge(enum body_kind kind, struct slice target, struct slice body, uint64_t *seed,
                             struct buffer *answer);
