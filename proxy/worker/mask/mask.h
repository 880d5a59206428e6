/* Replaces secrets in a stream of text with asterisks, wherever the stream is split.
 *
 * What is held back between pieces is the trailing run of token characters, up to a fixed length. It never
 * depends on likeness to a secret, which would let a client guess the secret byte by byte. */
#pragma once

#include "base/buffer.h"
#include "proxy/worker/mask/forms.h"

/* A zeroed masker passes everything. */
struct masker {
    struct mask_forms **sets;
    size_t set_count;
    size_t longest;
    bool has_odd_characters; /* some form is not all token characters, so only line ends end a run */
    struct buffer held;      /* as it came */
    size_t held_masked;      /* how much of its start belongs to a secret that began earlier */
};

typedef void mask_sink(void *context, struct slice text);

void masker_add(struct masker *masker, struct mask_forms *forms);
void masker_keep_first(struct masker *masker, size_t count); /* of the sets that were added */
/* Passes on all that can be decided, at its original length. `is_last` decides the rest. */
void masker_feed(struct masker *masker, struct slice text, bool is_last, mask_sink *sink, void *context);
/* For text that is whole. If it needs a mask, the result is a copy in the arena. */
struct slice masker_cover(const struct masker *masker, struct slice text, struct arena *arena);
void masker_free(struct masker *masker);
