/* Private to conf/: how far a deny rule overlaps the allow rules of its profile, to warn of one that can
 * never match. */
#pragma once

#include "conf/model/policy.h"

/* Each includes those before it. */
enum overlap {
    OVERLAP_NOTHING,
    OVERLAP_HOST,
    OVERLAP_ORIGIN, /* the scheme and the port too */
    OVERLAP_PATH,
    OVERLAP_REQUEST, /* a method too */
};

/* Start with only `arena` set, and free `table`. */
struct overlap_index {
    struct arena *arena;
    struct table table;
};

void overlap_index_add(struct overlap_index *index, const struct profile *profile, const struct rule *allow);
enum overlap overlap_of(struct overlap_index *index, const struct profile *profile, const struct rule *deny);

/* The methods of HTTP and WebDAV. The list ends with NULL. */
extern const char *const known_methods[];
bool method_is_known(const char *method);
