#include "netpolicy/commands/learn.h"

#include "base/file.h"
#include "base/json_writer.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MARK \
    "# Learnt by `netpolicy run --learn`, which replaces this file as long as this line is its first.\n"

static bool may_replace(const char *path, const char *policy, struct error *error) {
    AUTO_BUFFER struct buffer text = {0};
    struct stat status;
    struct stat in_use;
    if (lstat(path, &status) < 0)
        return true;
    if (policy && stat(policy, &in_use) == 0 && file_is_same(&status, &in_use))
        return fail(error, "%s is the policy in use, whose rules would be lost; name another file", path);
    struct slice content = S_ISREG(status.st_mode) && file_read(path, POLICY_SIZE_LIMIT, &text, error)
                               ? buffer_slice(&text)
                               : SLICE("?");
    return !content.length || slice_take_prefix(&content, SLICE(MARK)) ||
           fail(error, "%s exists, and was not written by --learn; name another file", path);
}

int learn_begin(const struct request *request, struct error *error) {
    struct arena *arena = request->launch.arena;
    const char *path = request->learned_path;
    if (!may_replace(path, request->source.path, error))
        return -1;
    /* The folder is opened before the run, since the sandbox may be able to put a link in its place. */
    AUTO_CLOSE int folder =
        open(path_parent(arena, path_absolute(arena, NULL, path)), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || faccessat(folder, ".", W_OK, AT_EACCESS) < 0) {
        error_set(error, "cannot write %s: %m", path);
        return -1;
    }
    log_line("LEARNING: this sandbox is OPEN to every public host. Run only code that you trust.");
    return descriptor_take(&folder);
}

static void append_flags(const struct policy_source *source, struct buffer *out) {
    vector_each (flag, &source->preset_flags) {
        struct slice access = slice_of(*flag);
        struct slice name = slice_take_until(&access, ':');
        buffer_append_format(out, "  - { preset: %.*s%s%.*s }\n", SLICE_ARGS(name),
                             access.length ? ", access: " : "", SLICE_ARGS(access));
    }
    vector_each (flag, &source->allow_flags) {
        buffer_append(out, SLICE("  - "));
        json_write_string(&(struct json_writer){out}, *flag);
        buffer_append_byte(out, '\n');
    }
}

bool learn_finish(const struct request *request, int folder, struct learned_rules *learned,
                  struct error *error) {
    struct arena *arena = request->launch.arena;
    const char *path = request->learned_path;
    const char *name = strrchr(path_absolute(arena, NULL, path), '/');
    AUTO_BUFFER struct buffer text = {0};
    buffer_append(&text, SLICE(MARK "# The command chose these hosts, so read them before you use them.\n"));
    if (request->source.path)
        buffer_append(
            &text,
            SLICE("# They are what it needed besides the policy that was in use; add them to that one.\n"));
    buffer_append(&text, SLICE("allow:\n"));
    append_flags(&request->source, &text);
    size_t count = learned_rules_write(learned, &text);
    if (!file_replace(arena_format(arena, "/proc/self/fd/%d/.%s", folder, name), buffer_slice(&text), error))
        return fail_within(error, "cannot write %s", path);
    log_line("learnt %zu rule%s; read %s, then %s", count, count == 1 ? "" : "s", path,
             request->source.path ? "add its rules to the policy" : "use it with -c");
    return true;
}
