/* Finds a project's own policy, and keeps the content that the user trusted at each place.
 *
 * The store is the folder "trusted" in the launcher's state, which no sandbox can write. It has a record at
 * each trusted file's own path: a line with the format's version, and then the whole content. Nothing here
 * parses that content. */
#pragma once

#include "conf/model/source.h"

#define PROJECT_POLICY_NAME ".netpolicy.yaml"

enum {
    PROJECT_POLICY_SIZE_LIMIT = 256 * 1024
};

enum standing {
    STANDING_NONE, /* there is no such file, and none was trusted */
    STANDING_UNTRUSTED,
    STANDING_TRUSTED,
    STANDING_CHANGED,
    STANDING_MISSING, /* it was trusted, and is gone or cannot be read */
};

struct project_policy {
    enum standing standing;
    const char *path;
    struct slice trusted;
    struct slice current; /* read only if some content was trusted */
};
typedef VECTOR(struct project_policy) project_policy_vector;

/* Looks in the working directory and above it, up to the top of the checkout. The nearest comes first. The
 * list ends at the first that was ever trusted, so that a new file cannot take that one's place. After a
 * failure, it ends with the one whose record is damaged. */
bool project_policies_find(struct arena *arena, project_policy_vector *found, struct error *error);
/* Adds the layer of the one that was trusted, if there is one. */
void project_policies_apply(struct arena *arena, const project_policy_vector *found,
                            struct policy_source *source);
/* What to tell the user after the file's path, or NULL if it is trusted. */
const char *project_policy_remark(const struct project_policy *project);

/* `path` is canonical but for its last name, and need not exist. */
bool project_policy_inspect(struct arena *arena, const char *path, struct project_policy *project,
                            struct error *error);
bool project_policy_read(struct arena *arena, const char *path, struct slice *content, struct error *error);

bool trust_record(const char *path, struct slice content, struct error *error);
bool trust_withdraw(const char *path, struct error *error);
/* The paths of all the files that were trusted. */
bool trust_list(struct arena *arena, string_vector *paths, struct error *error);
