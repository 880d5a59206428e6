/* A preset knows its service's `form_field` and `masked_field`. The policy's own rules for that service
 * inherit them, since those rules would otherwise let a credential in or out. */
#pragma once

#include "conf/loading/written_rule.h"

struct service_fields {
    const char *url;
    const char *form_field;
    const char *masked_field;
};
typedef VECTOR(struct service_fields) service_fields_vector;

/* Adds the fields of one of a preset's rules to `known`. */
void service_fields_note(struct loader *loader, const struct written_rule *written,
                         service_fields_vector *known);
/* Gives one of the policy's own rules the fields that are known for its URL. */
void service_fields_inherit(struct loader *loader, const service_fields_vector *known, struct rule *rule);
