/* Private to conf/: a preset's file, loaded. presets.h explains the keys. */
#pragma once

#include "conf/draft.h"

struct preset_key {
    string_vector variables;
    const char *placeholder;
    const struct node *auth;
};

struct preset {
    const char *name;
    VECTOR(struct preset_key) keys;
    bool is_public;
    const char *mirrors;
    const char *git_host;
    struct sandbox_settings sandbox;
    const struct node *allow;
    bool is_used;
    bool is_in_file;
};

bool preset_find(struct loader *loader, const struct node *name, struct preset **preset);
/* The first value given for a variable stays. */
void placeholder_add(struct loader *loader, struct slice name, const char *value);
