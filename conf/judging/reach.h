/* Private to conf/: whether a deny rule can meet any request that the allow rules of its profile take. */
#pragma once

#include "conf/model/policy.h"

/* From the farthest miss to a hit. */
enum reach {
    REACH_NOTHING,
    REACH_HOST,
    REACH_ORIGIN, /* the scheme and the port too */
    REACH_PATH,
    REACH_REQUEST, /* a method too */
};

/* Start with only `arena` set, and free `table`. */
struct reach_index {
    struct arena *arena;
    struct table table;
};

void reach_add(struct reach_index *index, const struct profile *profile, const struct rule *allow);
enum reach reach_of(struct reach_index *index, const struct profile *profile, const struct rule *deny);

/* Of HTTP and WebDAV. The list ends with NULL. */
extern const char *const known_methods[];
bool method_is_known(const char *method);
