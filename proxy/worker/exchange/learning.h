/* Tells a sandbox's launcher of the requests that passed only because of --learn. */
#pragma once

#include "proxy/worker/tenant/tenant.h"

void learning_note(struct tenant *tenant, struct slice method, const struct url *url);
