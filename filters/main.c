/* A step of the build: compiles the filters for each architecture, and writes them as C to the named file. */
#include "filters/filters.h"

#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BINARY_TREE = 2,
    LEVEL_WITH_LISTENERS = 6,
};

static const struct filter_table *const tables[FILTER_COUNT] = {
    [FILTER_SANDBOX] = &sandbox_filter,
    [FILTER_SANDBOX_ARGUMENTS] = &sandbox_arguments_filter,
    [FILTER_NO_SETUID_FILES] = &no_setuid_files_filter,
    [FILTER_NO_MEMORY_FILES] = &no_memory_files_filter,

    [FILTER_HOLDER] = &holder_filter,
    [FILTER_CONTAINER_HOLDER] = &container_holder_filter,
    [FILTER_PUBLISHER] = &publisher_filter,
    [FILTER_SSH] = &ssh_filter,
    [FILTER_SOCKET_RELAY] = &socket_relay_filter,
    [FILTER_WORKER] = &worker_filter,
    [FILTER_GATE] = &gate_filter,
    [FILTER_WATCHER] = &watcher_filter,
    [FILTER_SWEEPER] = &sweeper_filter,
    [FILTER_COPY_READER] = &copy_reader_filter,
    [FILTER_METER] = &meter_filter,
    [FILTER_REMOVALS] = &removals_filter,
    [FILTER_MODES] = &modes_filter,
    [FILTER_MODES_AND_REMOVALS] = &modes_and_removals_filter,
    [FILTER_ONE_OWNER] = &one_owner_filter,
    [FILTER_ONE_USER] = &one_user_filter,
    [FILTER_SHIELDED_INIT] = &shielded_init_filter,
    [FILTER_CONTAINER] = &container_filter,
};

static void require(bool holds, const char *what) {
    if (holds)
        return;
    fprintf(stderr, "cannot compile the system call filters: %s\n", what);
    exit(EXIT_FAILURE);
}

static uint32_t action_for(int error) {
    if (error == ASK_LISTENER)
        return SCMP_ACT_NOTIFY;
    if (error == PRETEND)
        return SCMP_ACT_ERRNO(0);
    return error ? SCMP_ACT_ERRNO((unsigned)error) : SCMP_ACT_ALLOW;
}

static void add_rule(scmp_filter_ctx filter, const struct call_rule *rule) {
    struct scmp_arg_cmp comparisons[2];
    unsigned count = 0;
    for (; count < 2 && rule->conditions[count].mask; count++) {
        const struct condition *condition = &rule->conditions[count];
        comparisons[count] =
            SCMP_CMP(condition->argument, SCMP_CMP_MASKED_EQ, condition->mask, condition->value);
    }
    char name[64];
    int length = 0;
    for (const char *rest = rule->calls; sscanf(rest, "%63s%n", name, &length) == 1; rest += length) {
        int call = seccomp_syscall_resolve_name(name);
        require(call != __NR_SCMP_ERROR &&
                    seccomp_rule_add_array(filter, action_for(rule->error), call, count, comparisons) == 0,
                name);
    }
}

static void write_program(FILE *out, const struct filter_table *table, uint32_t architecture) {
    scmp_filter_ctx filter = seccomp_init(action_for(table->default_error));
    FILE *compiled = tmpfile();
    /* Another architecture's calls have other numbers, and would go round every rule. */
    require(filter && compiled && seccomp_arch_remove(filter, SCMP_ARCH_NATIVE) == 0 &&
                seccomp_arch_add(filter, architecture) == 0 &&
                seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) == 0 &&
                seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE,
                                 table == &sandbox_filter ? BINARY_TREE : 1) == 0,
            "libseccomp is too old");
    if (table == &container_filter) /* an image may have 32-bit programs */
        require(seccomp_arch_add(filter, architecture == SCMP_ARCH_X86_64 ? SCMP_ARCH_X86 : SCMP_ARCH_ARM) ==
                    0,
                "libseccomp lacks an architecture");
    for (const struct call_rule *rule = table->rules; rule->calls; rule++)
        add_rule(filter, rule);
    require(seccomp_export_bpf(filter, fileno(compiled)) == 0, "a program is too large");
    seccomp_release(filter);

    rewind(compiled);
    unsigned count = 0;
    fprintf(out, "{.filter = (struct sock_filter[]){\n");
    for (struct sock_filter step; fread(&step, sizeof step, 1, compiled) == 1; count++)
        fprintf(out, "{%u, %u, %u, %u},\n", step.code, step.jt, step.jf, step.k);
    fprintf(out, "}, .len = %u},\n", count);
    fclose(compiled);
}

int main(int argc, char **argv) {
    static const struct {
        const char *macro;
        uint32_t token;
    } architectures[] = {{"__x86_64__", SCMP_ARCH_X86_64}, {"__aarch64__", SCMP_ARCH_AARCH64}};
    FILE *out = argc == 2 ? fopen(argv[1], "w") : NULL;
    require(out, "the output cannot be opened");
    require(seccomp_api_set(LEVEL_WITH_LISTENERS) == 0,
            "libseccomp is too old"); /* so that the building machine's kernel does not matter */
    fprintf(out, "#include \"base/system_calls.h\"\nconst struct sock_fprog filter_programs[] = {\n");
    for (size_t i = 0; i < sizeof architectures / sizeof *architectures; i++) {
        fprintf(out, "#%s defined(%s)\n", i ? "elif" : "if", architectures[i].macro);
        for (size_t j = 0; j < FILTER_COUNT; j++)
            write_program(out, tables[j], architectures[i].token);
    }
    fprintf(out, "#else\n#error \"there are filters only for x86-64 and arm64\"\n#endif\n};\n");
    require(fclose(out) == 0, "the output cannot be written");
    return EXIT_SUCCESS;
}
