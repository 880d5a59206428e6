/* What the answers `sandbox` and `always` would do for a request that no rule allows. The keeper works this
 * out from the method and the URL, so the worker never chooses what is written into the policy. */
#pragma once

#include "proxy/common/held_request.h"
#include "proxy/keeper/keeper.h"

/* A member is NULL if that answer is not on offer. */
struct offer {
    const char *scope; /* as in conf/judging/scope.h; questions with the same one are merged */
    bool has_sandbox;  /* a token has none that a grant could end with */
    const char *rule;  /* for the policy, as JSON */
    const char *profile;
    const char *file;
};

struct offer offer_make(struct arena *arena, struct keeper *keeper, const struct held_request *request,
                        const char *url);
bool offers_equal(const struct offer *a, const struct offer *b);
/* Says what `always` would do, and names a preset that has the host. It is slow. */
const char *offer_describe_always(struct arena *arena, const struct offer *offer, const char *url);
/* Writes the rule into the policy's file, and puts it into effect. Other edits to the file wait for a reload.
 */
bool offer_write_rule(struct keeper *keeper, const struct offer *offer, const char *method, const char *url,
                      struct error *error);
