/* Private to conf/: a preset's file, loaded. presets.h explains the keys. */
#pragma once

#include "conf/loading/draft.h"
#include "conf/presets/presets.h"

struct preset_key {
    string_vector variables;
    const char *placeholder;
    const struct node *auth;
    struct preset_key *companions[PART_COUNT]; /* the other parts of a credential that has several */
};

struct preset {
    const char *name;
    const char *about;
    VECTOR(struct preset_key) keys;
    bool is_public;
    const char *mirrors;
    const char *git_host;
    struct sandbox_settings sandbox;
    const struct node *allow;
    const struct node *withholds;
    string_vector withheld_fields;
    string_vector each;
    const struct profile *used_in;
    const struct profile *in_file_of;
};

bool preset_load(struct loader *loader, const struct preset_file *file, struct preset **preset);
/* The text with `value` in place of `slot`, such as "{repo}", if it has that. */
const char *preset_fill(struct arena *arena, const char *text, const char *slot, const char *value);
bool preset_find(struct loader *loader, const struct node *name, struct preset **preset);
/* The first value given for a variable stays. */
void placeholder_add(struct loader *loader, struct slice name, const char *value);

/* `user` is the policy's rule that names the preset. `mirror` is the URL of one, or NULL. */
bool preset_withhold_paths(struct loader *loader, const struct preset *preset, const struct draft *user,
                           const char *mirror);
const struct body_rules *preset_graphql(struct loader *loader, const struct preset *preset,
                                        const struct draft *user);

/* `draft` is a rule of a preset, as its file has it. `rule` is one of the policy's own. */
void preset_note_fields(struct loader *loader, const struct draft *draft);
void preset_lend_fields(struct loader *loader, struct rule *rule);
