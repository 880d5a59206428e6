/* npm's registries and their tokens, from the user's npmrc; failing that, npm's own default. */
#pragma once

#include "conf/loading/findings.h"

finder npm_find_mirrors;
