#include "netpolicy/git/identity.h"

#include "base/system.h"

#include <stdlib.h>
#include <unistd.h>

#define LFS_FILTER                                                                                           \
    "[filter \"lfs\"]\n\tclean = git-lfs clean -- %f\n\tsmudge = git-lfs smudge -- %f\n\tprocess = git-lfs " \
    "filter-process\n\trequired = true\n"

enum {
    PATIENCE_MS = 2 * SECONDS,
    ANSWER_LIMIT = 64 * 1024,
};

static bool exists(const char *variable, const char *below) {
    AUTO_FREE char *path = memory_format("%s%s", getenv(variable) ? getenv(variable) : "", below);
    return getenv(variable) && access(path, R_OK) == 0;
}

void git_identity_ask(struct capture *question) {
    /* Not from PATH, which may have a folder that a sandbox could write. */
    static const char *const arguments[] = {
        "/usr/bin/git", "config", "--null", "--show-scope", "--get-regexp", "^user\\.(name|email)$", NULL};
    struct error ignored; /* without git outside there is none inside */
    *question = (struct capture){0};
    if (exists("HOME", "/.gitconfig") || exists("HOME", "/.config/git/config") ||
        exists("XDG_CONFIG_HOME", "/git/config") || exists("GIT_CONFIG_GLOBAL", ""))
        capture_start(question, arguments, NULL, &ignored);
}

static void append_setting(struct buffer *out, struct slice name, struct slice value) {
    buffer_append_format(out, "[user]\n\t%.*s = \"", SLICE_ARGS(name));
    for (size_t i = 0; i < value.length; i++) {
        if (value.data[i] == '"' || value.data[i] == '\\')
            buffer_append_byte(out, '\\');
        if (!ascii_is_control(value.data[i]))
            buffer_append_byte(out, value.data[i]);
    }
    buffer_append(out, SLICE("\"\n"));
}

void git_identity_add(struct capture *question, struct plan *plan) {
    AUTO_BUFFER struct buffer answer = {0};
    AUTO_BUFFER struct buffer settings = {0};
    struct error ignored; /* git inside then asks for a name, as it does outside */
    if (question->pid && !capture_finish(question, PATIENCE_MS, ANSWER_LIMIT, &answer, &ignored))
        buffer_clear(&answer);
    for (struct slice rest = buffer_slice(&answer); rest.length;) {
        struct slice scope = slice_take_until(&rest, 0);
        struct slice value = slice_take_until(&rest, 0);
        struct slice name = slice_take_until(&value, '\n');
        /* A checkout's own settings could include any file, and are in force inside anyway. */
        if ((slice_equals(scope, SLICE("global")) || slice_equals(scope, SLICE("system"))) &&
            slice_take_prefix(&name, SLICE("user.")))
            append_setting(&settings, name, value);
    }
    if (access("/usr/bin/git-lfs", X_OK) == 0)
        buffer_append(&settings, SLICE(LFS_FILTER));
    files_add(plan->arena, &plan->files, "/etc/gitconfig", buffer_slice(&settings));
}
