/* apt's sources, in both of their formats (sources.list(5)). */
#pragma once

#include "conf/loading/findings.h"

finder apt_find_mirrors;
