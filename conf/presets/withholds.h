/* A preset's `withholds` and `withheld_fields`: the parts of its service that could hand out a credential. */
#pragma once

#include "conf/loading/written_rule.h"
#include "conf/presets/file.h"

/* One item of a preset's `withholds`. */
struct withheld_group {
    string_vector under;
    string_vector paths;
    string_vector writes;
    enum preset_access access;
    const char *mirror_has;
    bool has_slashes_in_ids;
};
typedef VECTOR(struct withheld_group) withheld_group_vector;

extern const string_vector withheld_write_methods; /* the methods for which `writes` are withheld */

bool preset_read_withheld(struct loader *loader, const struct preset *preset, withheld_group_vector *groups);
/* `policy_rule` is the rule that names the preset. `mirror` is a mirror's URL, or NULL. */
bool preset_withhold_paths(struct loader *loader, const struct preset *preset,
                           const struct written_rule *policy_rule, const char *mirror);
/* The policy's GraphQL rules, or the defaults for its access, with the fields that the preset withholds. */
const struct body_rules *preset_graphql(struct loader *loader, const struct preset *preset,
                                        const struct written_rule *policy_rule);
