/* Subcommands and their flags. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>

/* Set exactly one of `is_set`, `value` and `values`. Every command also takes -c FILE and --help. */
struct flag {
    const char *name;
    bool *is_set;
    const char **value;
    string_vector *values;
};

struct invocation {
    const struct command *command;
    struct arena arena;      /* lives until the command returns */
    const char *policy_path; /* -c, or NULL */
    char **arguments;        /* after invocation_parse(), only the operands; ends with NULL */
    int argument_count;
};

enum {
    EXAMPLE_LIMIT = 3
};

/* Shown by --help and in the manual page. An end-to-end test runs each one. */
struct example {
    const char *purpose;
    const char *command_line;
};

struct command {
    const char *name;
    const char *usage;   /* what follows the name */
    const char *summary; /* NULL for a hidden command, which only our own programs start */
    const char *details;
    int (*run)(struct invocation *invocation);
    int usage_status; /* the exit status for a wrong call */
    int fewest_operands;
    int most_operands; /* or OPERANDS_ARE_A_COMMAND: any number, and flags end at the first operand */
    struct example examples[EXAMPLE_LIMIT];
};

enum {
    OPERANDS_ARE_A_COMMAND = -1,
    EXIT_USAGE = 2,
};

struct program {
    const char *summary;
    const struct command *const *commands; /* ends with NULL */
    struct example examples[EXAMPLE_LIMIT];
};

/* Runs the command that argv names, and returns its exit status. */
int command_dispatch(const struct program *program, int argc, char **argv);
/* `flags` ends with a zeroed flag, and may be NULL. Exits on --help or a wrong call. A second call goes on
 * after the first operand. */
void invocation_parse(struct invocation *invocation, const struct flag *flags);
_Noreturn void invocation_reject(const struct invocation *invocation, const char *format, ...) PRINTF_LIKE(2);
