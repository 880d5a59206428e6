#include "base/command.h"

#include "base/error.h"
#include "base/process.h"

#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_FLAG = 256 /* getopt_long()'s code for a command's first flag; it is above every short option */
};

/* packaging/make-manual recognises an example by its "#" and "$". */
static void print_examples(FILE *out, const struct example *examples) {
    for (size_t i = 0; i < EXAMPLE_LIMIT && examples[i].purpose; i++)
        fprintf(out, "%s  # %s\n  $ %s\n", i ? "" : "\nExamples:\n", examples[i].purpose,
                examples[i].command_line);
}

static void list_commands(FILE *out, const struct program *program) {
    fprintf(out, "%s\n\nUsage: %s COMMAND [-c FILE] [--help] ...\n\n", program->summary,
            program_invocation_short_name);
    for (const struct command *const *command = program->commands; *command; command++)
        if ((*command)->summary)
            fprintf(out, "  %-9s%s\n", (*command)->name, (*command)->summary);
    print_examples(out, program->examples);
}

static int run_named(const struct program *program, int argc, char **argv) {
    const char *name = argc > 1 ? argv[1] : "";
    for (const struct command *const *command = program->commands; *command; command++) {
        if (strcmp(name, (*command)->name) != 0)
            continue;
        struct invocation invocation = {
            .command = *command, .arguments = argv + 1, .argument_count = argc - 1};
        int status = (*command)->run(&invocation);
        arena_free(&invocation.arena);
        return status;
    }
    if (strcmp(name, "--version") == 0) {
        printf("%s %s\n", program_invocation_short_name, CREDPROXY_VERSION);
        return EXIT_SUCCESS;
    }
    bool wants_help = strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0;
    if (!wants_help && *name)
        log_line("there is no command '%s'", name);
    list_commands(wants_help ? stdout : stderr, program);
    return wants_help ? EXIT_SUCCESS : EXIT_USAGE;
}

int command_dispatch(const struct program *program, int argc, char **argv) {
    process_forbid_dumps(); /* the caller's environment may hold secrets */
    process_fill_standard_streams();
    int status = run_named(program, argc, argv);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    log_line("cannot write to standard output: %m");
    return status ? status : EXIT_FAILURE;
}

void invocation_reject(const struct invocation *invocation, const char *format, ...) {
    struct error problem;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem.text, sizeof problem.text, format, arguments);
    va_end(arguments);
    log_line("%s; see `%s %s --help`", problem.text, program_invocation_short_name,
             invocation->command->name);
    exit(invocation->command->usage_status);
}

_Noreturn static void show_help(const struct command *command) {
    printf("Usage: %s %s %s\n\n%s.\n\n"
           "  -c, --config FILE    the policy; by default credproxy/policy.yaml in $XDG_CONFIG_HOME or /etc\n"
           "%s",
           program_invocation_short_name, command->name, command->usage,
           command->summary ? command->summary : "Not for direct use",
           command->details ? command->details : "");
    print_examples(stdout, command->examples);
    exit(EXIT_SUCCESS);
}

static void set_once(struct invocation *invocation, const char *name, const char **value) {
    if (*value)
        invocation_reject(invocation, "--%s is given twice", name);
    *value = optarg;
}

static void set_flag(struct invocation *invocation, const struct flag *flag) {
    if (flag->is_set)
        *flag->is_set = true;
    else if (flag->value)
        set_once(invocation, flag->name, flag->value);
    else
        vector_push(&invocation->arena, flag->values, optarg);
}

static const struct option *describe_flags(struct arena *arena, const struct flag *flags) {
    VECTOR(struct option) options = {0};
    for (int i = 0; flags && flags[i].name; i++)
        vector_push(
            arena, &options,
            ((struct option){.name = flags[i].name, .has_arg = !flags[i].is_set, .val = FIRST_FLAG + i}));
    vector_push(arena, &options,
                ((struct option){.name = "config", .has_arg = required_argument, .val = 'c'}));
    vector_push(arena, &options, ((struct option){.name = "help", .has_arg = no_argument, .val = 'h'}));
    vector_push(arena, &options, (struct option){0});
    return options.items;
}

void invocation_parse(struct invocation *invocation, const struct flag *flags) {
    const struct command *command = invocation->command;
    const struct option *options = describe_flags(&invocation->arena, flags);
    bool takes_command = command->most_operands == OPERANDS_ARE_A_COMMAND;
    int found = 0;
    optind = 0; /* makes getopt_long() start afresh */
    while ((found = getopt_long(invocation->argument_count, invocation->arguments,
                                takes_command ? "+:c:h" : ":c:h", options, NULL)) != -1) {
        const char *word = invocation->arguments[optind - 1];
        if (found == 'h')
            show_help(command);
        else if (found == 'c')
            set_once(invocation, "config", &invocation->policy_path);
        else if (found == ':')
            invocation_reject(invocation, "%s needs a value", word);
        else if (found >= FIRST_FLAG && flags)
            set_flag(invocation, &flags[found - FIRST_FLAG]);
        else if (optopt > 0 && optopt < FIRST_FLAG)
            invocation_reject(invocation, "there is no flag -%c", optopt);
        else
            invocation_reject(invocation, "there is no flag %s", word);
    }
    invocation->arguments += optind;
    invocation->argument_count -= optind;
    if (invocation->argument_count < command->fewest_operands ||
        (!takes_command && invocation->argument_count > command->most_operands))
        invocation_reject(invocation, "usage: %s %s", command->name, command->usage);
}
