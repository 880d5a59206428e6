/* What a launcher must know to build a sandbox for this proxy. Launchers never read the policy themselves,
 * so a private and a shared proxy are served by the same code. */
#pragma once

#include "proxy/io/channel.h"
#include "proxy/keeper/keeper.h"

/* Answers CONTROL_GET_TERMS. */
bool terms_send(struct keeper *keeper, const struct profile *profile, struct channel *launcher,
                struct error *error);
