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

__attribute__((format(printf, 2, 0))) static void append_line(struct buffer *line, const char *format,
                                                              va_list arguments) {
    char text[4096];
    vsnprintf(text, sizeof text, format, arguments);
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

__attribute__((format(printf, 2, 0))) static void append_log_line(struct buffer *lines, const char *format,
                                                                  va_list arguments) {
    int cause = errno; /* for %m */
    buffer_append_format(lines, "%s: ", program_invocation_short_name);
    errno = cause;
    append_line(lines, format, arguments);
}

void log_append(struct buffer *lines, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append_log_line(lines, format, arguments);
    va_end(arguments);
}

void log_line(const char *format, ...) {
    AUTO_BUFFER struct buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    append_log_line(&line, format, arguments);
    va_end(arguments);
    descriptor_write(STDERR_FILENO, buffer_slice(&line)); /* a failure here has nowhere to go */
}

void print_line(const char *format, ...) {
    AUTO_BUFFER struct buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    append_line(&line, format, arguments);
    va_end(arguments);
    fputs(buffer_string(&line), stdout);
}

int error_report(bool has_succeeded, const struct error *error, int failure_status) {
    if (has_succeeded)
        return 0;
    log_line("%s", error->text);
    return failure_status;
}
