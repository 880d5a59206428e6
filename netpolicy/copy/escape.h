/* Shows what a sandbox wrote, without letting it steer a terminal or reorder a line. */
#pragma once

#include "base/buffer.h"

#include <stdio.h>

/* Control characters, marks of direction and bytes that are no UTF-8 become \xNN. Tabs and line feeds stay if
 * it `keeps_lines`. */
void escape_append(struct buffer *out, struct slice text, bool keeps_lines);
void escape_print_line(FILE *stream, const char *format, ...) PRINTF_LIKE(2);
void escape_print_text(struct slice text);
