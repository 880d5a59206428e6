/* Errors for people: the operation, its target and the cause. Formats may use %m. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>

struct error {
    char text[1024];
    unsigned line; /* of a file, where that is known */
};

void error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2);
/* Puts "context: " in front. */
void error_add_context(struct error *error, const char *format, ...) PRINTF_LIKE(2);

static inline bool error_result(void) {
    return false;
}

/* For `return fail(error, ...)` in a function that returns true on success. */
#define fail(...) (error_set(__VA_ARGS__), error_result())
#define fail_within(...) (error_add_context(__VA_ARGS__), error_result())

/* Writes "program: text" to standard error as one line. Control characters are escaped. */
void log_line(const char *format, ...) PRINTF_LIKE(1);
/* Appends that line to a buffer instead. */
struct buffer;
void log_append(struct buffer *lines, const char *format, ...) PRINTF_LIKE(2);

/* The same for standard output, with no prefix. */
void print_line(const char *format, ...) PRINTF_LIKE(1);
/* The exit status of a command: 0, or after logging the error, `failure_status`. */
int error_report(bool has_succeeded, const struct error *error, int failure_status);
