#include "netpolicy/copy/confined.h"

#include "base/file.h"
#include "base/landlock.h"
#include "base/system.h"
#include "base/system_calls.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    TIME_LIMIT_MS = 5 * MINUTES,
    OUTPUT_LIMIT = 256 * 1024 * 1024,
};

static const rlim_t MEMORY_LIMIT = 4ULL << 30;
static const rlim_t FILE_SIZE_LIMIT = 8ULL << 30;

static bool allow_data(struct copy *copy, bool reads_copy, int rules, struct error *error) {
    if (reads_copy)
        return landlock_allow(rules, copy->data_path, LANDLOCK_READ, error);
    return landlock_allow(rules, path_absolute(&copy->arena, copy->data_path, "borrowed"), LANDLOCK_READ,
                          error) &&
           landlock_allow(rules, copy->scratch, LANDLOCK_READ | LANDLOCK_WRITE, error);
}

static bool confine(const struct copy *copy, int rules, struct error *error) {
    if (copy->is_root && !privilege_become_user(copy->owner, error))
        return false;
    process_lower_limit(RLIMIT_CORE, 0);
    process_lower_limit(RLIMIT_FSIZE, FILE_SIZE_LIMIT);
    return privilege_drop(0, error) && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
           landlock_enforce(rules, error) && system_calls_restrict(FILTER_SANDBOX, error) &&
           system_calls_restrict(FILTER_SANDBOX_ARGUMENTS, error) &&
           system_calls_restrict(FILTER_COPY_READER, error);
}

static char *const *join(struct arena *arena, const char *const *first, const char *const *second) {
    string_vector words = {0};
    for (; *first; first++)
        vector_push(arena, &words, *first);
    for (; second && *second; second++)
        vector_push(arena, &words, *second);
    vector_push(arena, &words, NULL);
    return (char *const *)words.items;
}

_Noreturn static void become_git(struct copy *copy, const char *program, const struct git_call *call,
                                 int rules, const int streams[3]) {
    struct error error = {"cannot prepare its process"};
    char *const *arguments = join(&copy->arena,
                                  GIT_WORDS(program, "-c", "core.fsync=none", "-c", "core.commitGraph=false",
                                            "-c", "core.multiPackIndex=false", "-c", "pack.useBitmaps=false",
                                            "-c", "core.quotePath=false"),
                                  call->arguments);
    char *const *environment =
        join(&copy->arena,
             GIT_WORDS("GIT_DIR=.", "GIT_IMPLICIT_WORK_TREE=0", "GIT_CONFIG_NOSYSTEM=1",
                       "GIT_ATTR_NOSYSTEM=1", "GIT_NO_REPLACE_OBJECTS=1"),
             call->variables);
    bool is_ready = setsid() >= 0 && chdir(call->folder) == 0;
    for (int i = 0; i < 3; i++)
        is_ready &= dup2(streams[i], i) == i;
    if (is_ready && confine(copy, rules, &error) && close_range(STDERR_FILENO + 1, ~0U, 0) == 0) {
        process_lower_limit(RLIMIT_DATA, MEMORY_LIMIT);
        execve(program, arguments, environment);
        error_set(&error, "cannot run %s: %m", program);
    }
    descriptor_write(STDERR_FILENO, slice_of(error.text));
    _exit(EXIT_FAILURE);
}

/* Reports git's first complaint. It passes over those about the borrowed objects' path, which exists only in
 * the sandbox. */
static void explain(int errors, struct error *error) {
    char said[2048];
    ssize_t length = pread(errors, said, sizeof said, 0);
    struct slice rest = {said, length > 0 ? (size_t)length : 0};
    for (struct slice line; (line = slice_take_word(&rest, "\n")).length;)
        if (!memmem(line.data, line.length, COPY_BORROWED_INSIDE, strlen(COPY_BORROWED_INSIDE))) {
            error_set(error, "git: %.*s", SLICE_ARGS(line));
            return;
        }
}

bool confined_git(struct copy *copy, bool reads_copy, const struct git_call *call, struct buffer *output,
                  struct error *error) {
    const char *program = git_program();
    if (!program)
        return fail(error, "git is not installed");
    if (!landlock_abi())
        return fail(error, "git reads a copy only under Landlock, which needs Linux 5.19 or later");
    AUTO_CLOSE int rules = landlock_new(error);
    if (rules < 0 || !git_allow_running(rules, error) || !allow_data(copy, reads_copy, rules, error))
        return false;
    AUTO_CLOSE int input = descriptor_holding(call->input);
    AUTO_CLOSE int errors = memfd_create("git", MFD_CLOEXEC);
    int ends[2];
    if (input < 0 || errors < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return fail(error, "cannot run git: %m");
    struct capture capture = {.name = "git", .pid = fork(), .output = ends[0]};
    if (capture.pid == 0)
        become_git(copy, program, call, rules,
                   (int[]){call->input_file ? call->input_file : input,
                           call->output_file ? call->output_file : ends[1], errors});
    close(ends[1]);
    if (capture.pid < 0) {
        close(ends[0]);
        return fail(error, "cannot run git: %m");
    }
    AUTO_BUFFER struct buffer unwanted = {0};
    if (capture_finish(&capture, call->limit_ms ? call->limit_ms : TIME_LIMIT_MS, OUTPUT_LIMIT,
                       output ? output : &unwanted, error))
        return true;
    explain(errors, error);
    return false;
}
