#include "netpolicy/git/run.h"

#include "base/file.h"
#include "base/landlock.h"
#include "base/system.h"
#include "conf/model/locations.h"

#include <grp.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    DEFAULT_LIMIT_MS = 10 * MINUTES,
    OUTPUT_LIMIT = 1024 * 1024 * 1024,
};

static char program[PATH_MAX];

void git_program_set(const char *path) {
    slice_to_string(slice_of(path), program, sizeof program);
}

const char *git_program(void) {
    AUTO_ARENA struct arena arena = {0};
    if (!program[0])
        git_program_set(program_find(&arena, "git", location_trusted_path(&arena)));
    return program[0] ? program : NULL;
}

bool git_allow_running(int rules, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_FREE char *resolved = git_program() ? realpath(git_program(), NULL) : NULL;
    if (!resolved)
        return fail(error, "git is not installed");
    const char *prefix = path_parent(&arena, path_parent(&arena, resolved));
    const char *const paths[] = {"/usr",
                                 "/bin",
                                 "/lib",
                                 "/lib64",
                                 "/nix/store",
                                 "/etc/ld.so.cache",
                                 "/dev/urandom",
                                 resolved,
                                 path_absolute(&arena, prefix, "lib"),
                                 path_absolute(&arena, prefix, "libexec")};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (!landlock_allow(rules, paths[i], LANDLOCK_READ | LANDLOCK_RUN, error))
            return false;
    return landlock_allow(rules, "/dev/null", LANDLOCK_READ | LANDLOCK_WRITE, error);
}

static void push_all(struct arena *arena, string_vector *vector, const char *const *items) {
    for (; items && *items; items++)
        vector_push(arena, vector, *items);
}

static char *const *make_environment(struct arena *arena, const struct git_call *call) {
    static const char *const inherited[] = {"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL",
                                            "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"};
    string_vector variables = {0};
    push_all(arena, &variables, call->variables);
    push_all(arena, &variables,
             GIT_WORDS("LC_ALL=C", "GIT_ALLOW_PROTOCOL=none", "GIT_NO_LAZY_FETCH=1",
                       "GIT_NO_REPLACE_OBJECTS=1", "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0",
                       arena_format(arena, "PATH=%s:/usr/bin:/bin", path_parent(arena, git_program()))));
    for (size_t i = 0; i < COUNT_OF(inherited); i++)
        if (getenv(inherited[i]))
            vector_push(arena, &variables, arena_format(arena, "%s=%s", inherited[i], getenv(inherited[i])));
    vector_push(arena, &variables, NULL);
    return (char *const *)variables.items;
}

/* posix_spawn() cannot choose a user, but it can make the real user the effective one. So our real ids are
 * the owner's while git is started. */
static bool lend_real_ids(struct identity identity) {
    return setgroups(0, NULL) == 0 && setresgid(identity.group, (gid_t)-1, (gid_t)-1) == 0 &&
           setresuid(identity.user, (uid_t)-1, (uid_t)-1) == 0;
}

bool git_start(struct git_run *run, const struct git_call *call, struct error *error) {
    *run = (struct git_run){.capture.status = -1, -1, call->limit_ms ? call->limit_ms : DEFAULT_LIMIT_MS};
    if (!git_program())
        return fail(error, "git is not installed");
    AUTO_ARENA struct arena arena = {0};
    string_vector arguments = {0};
    push_all(&arena, &arguments,
             GIT_WORDS(git_program(), "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"));
    push_all(&arena, &arguments, call->arguments);
    vector_push(&arena, &arguments, NULL);

    AUTO_CLOSE int input = call->input.length ? descriptor_holding(call->input) : -1;
    AUTO_CLOSE int errors = memfd_create("git", MFD_CLOEXEC);
    struct identity ours = {getuid(), getgid()};
    struct capture_setup setup = {
        .folder = call->folder,
        .environment = make_environment(&arena, call),
        .input = call->input_file > STDERR_FILENO ? call->input_file : input,
        .output = call->output_file > STDERR_FILENO ? call->output_file : -1,
        .errors = errors,
        .takes_real_ids = call->owner.user != 0 && privilege_is_root(),
    };
    bool is_ready = errors >= 0 && (input >= 0 || !call->input.length) &&
                    (!setup.takes_real_ids || lend_real_ids(call->owner));
    bool has_started = is_ready ? capture_start_with(&run->capture, arguments.items, &setup, error)
                                : fail(error, "cannot run git: %m");
    if (setup.takes_real_ids && !lend_real_ids(ours))
        abort();
    run->capture.name = "git";
    run->errors = has_started ? descriptor_take(&errors) : -1;
    return has_started;
}

bool git_finish(struct git_run *run, struct buffer *output, struct error *error) {
    AUTO_BUFFER struct buffer unwanted = {0};
    AUTO_CLOSE int errors = descriptor_take(&run->errors);
    if (capture_finish(&run->capture, run->limit_ms, OUTPUT_LIMIT, output ? output : &unwanted, error))
        return true;
    char said[512];
    ssize_t length = pread(errors, said, sizeof said, 0);
    struct slice text = slice_trim((struct slice){said, length > 0 ? (size_t)length : 0});
    return text.length && fail(error, "git: %.*s", SLICE_ARGS(text));
}

bool git_run(const struct git_call *call, struct buffer *output, struct error *error) {
    struct git_run run;
    return git_start(&run, call, error) && git_finish(&run, output, error);
}
