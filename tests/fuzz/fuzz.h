/* What the harnesses have in common. A property that does not hold is a failed assertion. */
#pragma once

#include "base/buffer.h"
#include "base/url.h"
#include "conf/model/policy.h"

#include <assert.h>

/* Each harness defines this. */
void fuzz(struct slice input);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The same input always gives the same seed, so that a finding repeats. */
uint64_t fuzz_seed(struct slice input);
size_t fuzz_below(uint64_t *seed, size_t bound);
/* Takes a piece of random size off the text; it is empty only if the text is. */
struct slice fuzz_take_piece(uint64_t *seed, struct slice *text);

/* In memory of exactly its size, so that the sanitizer sees any read past its end. The caller frees it. */
char *fuzz_copy(struct slice text);
bool fuzz_contains(struct slice text, struct slice part);
bool fuzz_is_within(struct slice part, struct slice whole);

/* As the worker loads it: presets look at no file. NULL on error. */
struct policy *fuzz_load_policy(struct slice text, struct error *error);
void fuzz_assert_canonical(const struct host *host);
