#include "base/error.h"

#include "base/buffer.h"
#include "base/file.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void error_set(struct error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
}

void error_add_context(struct error *error, const char *format, ...) {
    struct error context;
    struct error cause = *error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context.text, sizeof context.text, format, arguments);
    va_end(arguments);
    error_set(error, "%s: %s", context.text, cause.text);
}

static void append_as_line(struct buffer *line, const char *text) {
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0) /* a C1 control in UTF-8 */
            buffer_append_format(line, "\\u%04x", *++at);
        else if (ascii_is_control((char)*at))
            buffer_append_format(line, "\\x%02x", *at);
        else
            buffer_append_byte(line, (char)*at);
    }
    buffer_append_byte(line, '\n');
}

void log_line(const char *format, ...) {
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    AUTO_BUFFER struct buffer line = {0};
    buffer_append_format(&line, "%s: ", program_invocation_short_name);
    append_as_line(&line, text);
    descriptor_write(STDERR_FILENO, buffer_slice(&line)); /* a failure here has nowhere to go */
}

void print_line(const char *format, ...) {
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    AUTO_BUFFER struct buffer line = {0};
    append_as_line(&line, text);
    fputs(buffer_string(&line), stdout);
}

int error_report(bool has_succeeded, const struct error *error, int failure_status) {
    if (has_succeeded)
        return 0;
    log_line("%s", error->text);
    return failure_status;
}
