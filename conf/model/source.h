/* Everything that a policy is built from. It is read once, and the same bytes go to each process that needs
 * it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "conf/model/layer.h"

enum {
    POLICY_SIZE_LIMIT = 64 * 1024 * 1024
};

/* A project's .env file, in which presets may look for their keys. */
struct env_file {
    const char *path;
    const char *stamp;     /* as it was when it was judged */
    const char *objection; /* why its keys may not be the user's, or "" */
};
typedef VECTOR(struct env_file) env_file_vector;

struct stat;
const char *env_file_stamp(struct arena *arena, const struct stat *status); /* changes with the file */

/* The strings live in the arena that was given to policy_source_read() or policy_source_unpack(). */
struct policy_source {
    const char *path; /* absolute; NULL if there is no file */
    const char *name; /* the path as the user gave it, for messages */
    const char *home; /* for "~/"; may be NULL */
    struct slice text;
    VECTOR(struct policy_layer) layers;
    string_vector allow_flags;
    string_vector preset_flags;
    string_vector ssh_tunnels; /* from --ssh: tcp:// URLs, with the caller's aliases resolved */
    /* Presets with no key that nobody asked for. One that cannot be added is a note, and no error. */
    string_vector optional_presets;
    const char *profile; /* the profile that flags add to; NULL for the top level */
    bool is_learning;
    bool is_asking; /* from --ask */
    bool has_image; /* from --image */
    /* From `credproxy allow`: "SANDBOX PROFILE URL". A container's has IMAGE_PROFILE_PREFIX before PROFILE.
     */
    string_vector grants;
    /* What presets learnt of the caller's variables and tools. A process that cannot look, such as the
     * worker, is given these, so that it builds the same policy. */
    string_vector findings;
    bool has_findings;         /* use `findings`, and do not look again */
    env_file_vector env_files; /* from a launcher, the nearest first */
};

/* Reads `path`, or if that is NULL the first default file that exists. Unless `is_required`, it is no
 * error that none does. */
bool policy_source_read(struct arena *arena, const char *path, bool is_required, struct policy_source *source,
                        struct error *error);

/* Copies the layer's strings into the arena. */
void policy_source_add_layer(struct arena *arena, struct policy_source *source, struct policy_layer layer);

/* Returns an anonymous file for another process to unpack, or -1. */
int policy_source_pack(const struct policy_source *source, struct error *error);
/* Neither closes the descriptor nor moves its position. */
bool policy_source_unpack(struct arena *arena, int descriptor, struct policy_source *source,
                          struct error *error);
