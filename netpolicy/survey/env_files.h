/* Keeps files like .env from the sandbox. */
#pragma once

#include "netpolicy/survey/findings.h"

/* Where the sandbox can write, a file whose very content git has is left alone. */
void env_file_cover(const struct findings *findings, const struct finding *file);
