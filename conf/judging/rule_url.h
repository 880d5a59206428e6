/* What a rule's URL may say, alone and beside the rule's other keys. */
#pragma once

#include "base/url.h"
#include "conf/model/rule.h"

struct rule_url {
    struct url url; /* its path points into the arena; a wildcard host has "x" for its "*" */
    bool is_wildcard;
};

/* Returns a static description of the problem, or NULL. */
const char *rule_url_parse(struct arena *scratch, const struct rule *rule, enum rule_effect effect,
                           struct rule_url *parsed);
