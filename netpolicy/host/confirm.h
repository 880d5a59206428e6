/* Asks the user for a yes. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Writes the question to `stream`, and reads the answer from standard input. */
bool confirm_on_terminal(FILE *stream, const char *question);
