/* conda's channels, from the user's condarc if that gives them in full; else as the tool resolves them. */
#pragma once

#include "conf/loading/findings.h"

finder conda_find_mirrors;
