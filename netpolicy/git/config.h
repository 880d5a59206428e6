/* Git's configuration files (git-config(1)). */
#pragma once

#include "base/buffer.h"
#include "base/memory.h"

enum {
    GIT_CONFIG_SIZE_LIMIT = 4 * 1024 * 1024
};

struct git_setting {
    const char *section;    /* in lower case */
    const char *subsection; /* or NULL */
    const char *key;        /* in lower case */
    const char *value;      /* NULL for a key alone */
    struct slice header;    /* where its section's heading is in the parsed text */
    struct slice text;      /* where the setting itself is in that text */
};
typedef VECTOR(struct git_setting) git_config;

/* Adds the settings in the text. At a line that git would refuse, it stops and returns false. */
bool git_config_parse(struct arena *arena, struct slice text, git_config *config);
/* The result is empty if the file cannot be read. */
git_config git_config_read(struct arena *arena, int folder, const char *name);
void git_setting_write(const struct git_setting *setting, struct buffer *out); /* with no heading */
void git_config_write(const git_config *config, struct buffer *out);
/* `name` is "section.key", or "section.*.key" for a setting with a subsection. */
bool git_setting_is(const struct git_setting *setting, const char *name);
const char *git_config_get(const git_config *config, const char *name); /* the last value, or NULL */

const char *git_setting_name(struct arena *arena, const struct git_setting *setting);
bool git_setting_is_true(const struct git_setting *setting);

/* Takes a user and password out of its URLs. False if the whole setting is a credential. */
bool git_setting_drop_credentials(struct arena *arena, struct git_setting *setting);
bool git_config_has_credentials(struct arena *arena, const git_config *config);
/* A copy of the settings without tokens in URLs, extra headers and credential helpers. */
git_config git_config_without_credentials(struct arena *arena, const git_config *config);
