/* Private to conf/: a preset as its file has it. presets.h explains the keys. */
#pragma once

#include "conf/loading/loader.h"
#include "conf/presets/built_in.h"

/* Where another tool keeps a key. */
struct tools_file {
    const char *path; /* below the home folder */
    const char *folder_variable;
    const char *field;
    string_vector conditions; /* FIELD=VALUE */
    const char *account;
    const char *renewal;
};

struct preset_key {
    string_vector variables;
    struct tools_file file;
    string_vector command; /* ends with NULL, unless it is empty */
    const char *command_name;
    const char *how;
    const char *claims;
    generated_file_vector files;
    const struct node *allow;
    const char *placeholder;
    const struct node *auth;
    struct preset_key *parts[PART_COUNT]; /* the other parts of a credential that has several */
};

struct preset {
    const char *name;
    const char *about;
    VECTOR(struct preset_key) keys;
    bool is_public;
    const char *mirrors;
    string_vector with_image;
    const char *git_host;
    struct sandbox_settings sandbox;
    const struct node *allow;
    const struct node *withholds;
    string_vector withheld_fields;
    string_vector each;
    const struct profile *used_in;          /* the last profile that used it */
    const struct profile *named_by_file_in; /* the last profile that named it in the policy, not by a flag */
    enum layer_kind named_by;               /* the layer that did so */
};

/* Parses the file, once for each loader. The preset lives until loader_free(). */
bool preset_load(struct loader *loader, const struct preset_file *file, struct preset **preset);
/* Returns the text with `value` in place of `marker`, such as "{repo}". A text without the marker is
 * unchanged. */
const char *preset_substitute(struct arena *arena, const char *text, const char *marker, const char *value);
bool preset_find(struct loader *loader, const struct node *name, struct preset **preset);
/* Whether any of the preset's rules has this key. */
bool preset_rules_mention(const struct preset *preset, const char *key);

bool preset_signs_for_aws(const struct preset *preset);
