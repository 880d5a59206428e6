/* The spec is what a launcher must know to build a sandbox for this proxy. Launchers never read the policy
 * themselves, so the same code serves a private and a shared proxy. */
#pragma once

#include "proxy/common/event/channel.h"
#include "proxy/keeper/keeper.h"

/* Answers CONTROL_GET_SPEC. */
bool spec_send(struct keeper *keeper, const struct profile *profile, bool is_for_container, bool wants_reach,
               struct channel *launcher, struct error *error);

typedef void spec_visitor(void *context, const struct control_message *message);
/* Visits the guarded paths: the messages of the spec that say what no mount may show or make writable. A
 * launcher gets them again after a reload, and ends its sandbox if the new policy would not allow its
 * mounts. */
void spec_visit_guarded_paths(const struct policy *policy, spec_visitor *visit, void *context);

void spec_send_inbound(const struct profile *profile, struct channel *wrapper);
