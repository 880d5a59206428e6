/* Everything that a policy is built from. The keeper reads it once and hands the same bytes to the worker. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum {
    POLICY_SIZE_LIMIT = 64 * 1024 * 1024
};

/* The strings live in the arena given below. */
struct policy_source {
    const char *path; /* absolute; NULL if there is no file */
    const char *name; /* the path as the user gave it, for messages */
    const char *home; /* for "~/"; may be NULL */
    struct slice text;
    string_vector allow_flags;
    string_vector preset_flags;
};

/* Reads `path`, or if that is NULL the first default file that exists. Unless `is_required`, it is no
 * error that none does. */
bool policy_source_read(struct arena *arena, const char *path, bool is_required, struct policy_source *source,
                        struct error *error);

void policy_source_pack(const struct policy_source *source, struct buffer *packed);
void policy_source_unpack(struct arena *arena, struct slice packed, struct policy_source *source);
