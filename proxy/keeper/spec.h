/* What a launcher must know to build a sandbox for this proxy. Launchers never read the policy themselves,
 * so a private and a shared proxy are served by the same code. */
#pragma once

#include "proxy/common/event/channel.h"
#include "proxy/keeper/keeper.h"

/* Answers CONTROL_GET_SPEC. */
bool spec_send(struct keeper *keeper, const struct profile *profile, struct channel *launcher,
               struct error *error);

typedef void spec_visitor(void *context, const struct control_message *term);
/* The parts of the spec that say what no mount may show or make writable. A launcher that hears them again,
 * under a new policy, ends a sandbox that could not be launched any more. */
void spec_visit_guarded_paths(const struct policy *policy, spec_visitor *visit, void *context);
