/* Ages and sizes, rounded down for a table. */
#pragma once

#include <stdint.h>

struct units_text {
    char text[32];
};

struct units_text units_format_age(uint64_t seconds); /* such as "90s", "5m" or "3d" */
struct units_text units_format_size(uint64_t bytes);  /* such as "12 MiB" */
