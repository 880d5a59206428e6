/* Git's configuration files (git-config(1)), and which of their settings can do no harm. */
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
};
typedef VECTOR(struct git_setting) git_config;

/* Adds the settings up to any line that git would refuse, and then returns false. */
bool git_config_parse(struct arena *arena, struct slice text, git_config *config);
/* Empty if it cannot be read. */
git_config git_config_read(struct arena *arena, int folder, const char *name);
void git_config_write(const git_config *config, struct buffer *out);
/* "section.key", or "section.*.key" for one with a subsection. */
bool git_setting_is(const struct git_setting *setting, const char *name);
const char *git_config_get(const git_config *config, const char *name); /* the last value, or NULL */

/* Whether git runs no program, and touches no other file, because of it. */
bool git_setting_is_harmless(const struct git_setting *setting);
/* Without tokens in URLs, extra headers and credential helpers. */
git_config git_config_without_credentials(struct arena *arena, const git_config *config);
