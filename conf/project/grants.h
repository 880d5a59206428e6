/* What a project's policy grants, in plain words. */
#pragma once

#include "conf/project/trust.h"

enum grant_kind {
    GRANT_RESTRICTION,
    GRANT_ORDINARY,
    GRANT_DANGEROUS, /* a key, the host's files or variables, a private address or a tunnel */
};

struct grant {
    enum grant_kind kind;
    const char *text; /* it quotes the file, so it is not yet safe for a terminal */
};
typedef VECTOR(struct grant) grant_vector;

/* Lists the most that the content can grant, whatever the user's own policy is then, and whichever keys they
 * have. False if it has problems, which are then listed. */
bool project_list_grants(struct arena *arena, const char *path, struct slice content, grant_vector *grants,
                         string_vector *problems);
