#include "netpolicy/oci/call.h"

#include "base/file.h"
#include "base/json_writer.h"
#include "netpolicy/credentials/words.h"
#include "netpolicy/rootfs/search_path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* The lists have spaces between their words. These are the flags of runc and crun that take a value. */
#define GLOBAL_FLAGS "proxy profile runtime root log log-format log-level criu rootless cgroup-manager"
#define COMMAND_FLAGS                                                                       \
    "bundle b config f console-socket pidfd-socket pid-file preserve-fds cwd env e user u " \
    "additional-gids g process p process-label apparmor cap c cgroup"

/* Others, such as gVisor and Kata, have a network stack of their own, which would send past the rules. */
#define GUARDED_RUNTIMES "runc crun nvidia-container-runtime" /* the last only wraps one of the others */

static const struct {
    const char *names;
    enum call_kind kind;
} commands[] = {
    {"create run", CALL_CREATE},
    {"exec", CALL_EXEC},
    {"delete", CALL_DELETE},
    {"checkpoint events features kill list pause ps resume spec start state update", CALL_OTHER},
    {"help", CALL_HELP},
};

struct option_read {
    struct slice name;
    const char *value;
    size_t word_count;
};

/* Go's parser takes one dash or two before any name. */
static struct option_read read_option(char **arguments, const char *taking_values) {
    const char *name = *arguments + strspn(*arguments, "-");
    struct option_read option = {{name, strcspn(name, "=")}, .word_count = 1};
    if (name[option.name.length])
        option.value = name + option.name.length + 1;
    else if (word_is_among(option.name, taking_values) && arguments[1])
        option.value = arguments[option.word_count++];
    return option;
}

static void note(const struct option_read *option, const char *names, const char **value) {
    if (word_is_among(option->name, names))
        *value = option->value;
}

static void pass(struct call *call, char **arguments, size_t count) {
    for (size_t i = 0; i < count && arguments[i]; i++)
        vector_push(call->arena, &call->passed, arguments[i]);
}

/* Returns the command's place, or NULL. Podman puts our flags among the runtime's. */
static char **read_global_flags(struct call *call, char **arguments, struct error *error) {
    while (*arguments && **arguments == '-') {
        struct option_read option = read_option(arguments, GLOBAL_FLAGS);
        bool is_ours = word_is_among(option.name, "proxy profile runtime");
        if (is_ours && !slice_of(option.value).length) {
            error_set(error, "--%.*s needs a value", SLICE_ARGS(option.name));
            return NULL;
        }
        note(&option, "proxy", &call->proxy);
        note(&option, "profile", &call->profile);
        note(&option, "runtime", &call->runtime);
        note(&option, "root", &call->root);
        note(&option, "log", &call->log);
        note(&option, "log-format", &call->log_format);
        if (word_is_among(option.name, "kubernetes"))
            call->is_for_pods = true;
        else if (word_is_among(option.name, "help h"))
            call->kind = CALL_HELP;
        else if (!is_ours)
            pass(call, arguments, option.word_count);
        arguments += option.word_count;
    }
    return arguments;
}

/* What follows the id of an `exec` is its command. Elsewhere flags may follow the id. */
static bool read_command_flags(struct call *call, char **arguments, struct error *error) {
    while (*arguments && !(call->id && call->kind == CALL_EXEC)) {
        if (**arguments != '-') {
            if (call->id)
                return fail(error, "cannot tell whether '%s' or '%s' is the container's id", call->id,
                            *arguments);
            call->id = *arguments++;
            continue;
        }
        struct option_read option = read_option(arguments, COMMAND_FLAGS);
        if (word_is_among(option.name, "cap c config f"))
            return fail(error, "%s is refused, since it would go round the checks of config.json",
                        *arguments);
        note(&option, "bundle b", &call->bundle);
        note(&option, "process p", &call->process);
        arguments += option.word_count;
    }
    return call->id || fail(error, "the container's id is missing");
}

static void read_deletion(struct call *call, char **arguments) {
    for (; *arguments; arguments++) {
        if (**arguments != '-')
            call->id = *arguments;
        call->is_forced |= word_is_among(slice_of(*arguments), "-f -force --force");
    }
}

bool call_parse(struct call *call, char **arguments, struct error *error) {
    if (!(arguments = read_global_flags(call, arguments, error)))
        return false;
    if (call->is_for_pods && call->profile)
        return fail(error,
                    "--profile does not go with --kubernetes, where the policy's `namespaces` choose it");
    if (call->runtime && !word_is_among(slice_of(basename(call->runtime)), GUARDED_RUNTIMES))
        return fail(error,
                    "--runtime must be runc or crun, since %s might send past the container's firewall",
                    call->runtime);
    if (!*arguments && !call->passed.count)
        call->kind = CALL_HELP;
    if (!*arguments || call->kind == CALL_HELP)
        return true;
    pass(call, arguments, SIZE_MAX);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (!word_is_among(slice_of(*arguments), commands[i].names))
            continue;
        call->kind = commands[i].kind;
        if (call->kind == CALL_DELETE)
            read_deletion(call, arguments + 1);
        return (call->kind != CALL_CREATE && call->kind != CALL_EXEC) ||
               read_command_flags(call, arguments + 1, error);
    }
    return fail(error, "the command '%s' is refused, since what it starts would not be guarded", *arguments);
}

void call_report(const struct call *call, const struct error *error) {
    log_line("%s", error->text);
    AUTO_CLOSE int log = call->log ? open(call->log, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644) : -1;
    AUTO_BUFFER struct buffer line = {0};
    if (slice_equals(slice_of(call->log_format), SLICE("json"))) {
        struct json_writer json = {.out = &line};
        json_begin_object(&json);
        json_write_string(JSON_KEY(&json, "level"), "error");
        json_write_string(JSON_KEY(&json, "msg"),
                          arena_format(call->arena, "netpolicy-oci: %s", error->text));
        json_end_object(&json);
        buffer_append_byte(&line, '\n');
    } else {
        log_append(&line, "%s", error->text);
    }
    if (log >= 0)
        descriptor_write(log, buffer_slice(&line));
}

/* Podman passes no PATH to some calls, and all calls about a container must reach one runtime. */
static const char *find_runtime(const struct call *call) {
    const char *paths[] = {SYSTEM_PATH, getenv("PATH")};
    const char *found = NULL;
    for (size_t i = 0; i < COUNT_OF(paths) && paths[i] && !found; i++) {
        found = program_find(call->arena, call->runtime ? call->runtime : "runc", paths[i]);
        if (!found && !call->runtime)
            found = program_find(call->arena, "crun", paths[i]);
    }
    return found;
}

void call_pass_on(const struct call *call, struct error *error) {
    const char *runtime = find_runtime(call);
    if (!runtime) {
        error_set(error, "cannot find %s; name the real runtime with --runtime PATH",
                  call->runtime ? call->runtime : "runc or crun");
        return;
    }
    string_vector arguments = strings_concatenate(call->arena, &(string_vector){&runtime, 1}, &call->passed);
    vector_push(call->arena, &arguments, NULL);
    execv(runtime, (char *const *)arguments.items);
    error_set(error, "cannot start %s: %m", runtime);
}
