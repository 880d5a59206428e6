#include "netpolicy/limits/systemd.h"

#include "base/capture.h"
#include "base/process.h"
#include "base/system.h"

#include <sys/xattr.h>
#include <unistd.h>

#define BUSCTL "/usr/bin/busctl"
#define SERVICE "org.freedesktop.systemd1"
#define OBJECT "/org/freedesktop/systemd1"

enum {
    PATIENCE_MS = 5 * SECONDS,
    ANSWER_SIZE_LIMIT = 4096,
};

bool systemd_is_running(void) {
    return access("/run/systemd/system", F_OK) == 0;
}

/* Runs busctl. `words` are its arguments after the choice of a bus, separated by spaces. */
static bool ask(struct arena *arena, const char *words, struct buffer *answer) {
    string_vector arguments = {0};
    vector_push(arena, &arguments, BUSCTL);
    vector_push(arena, &arguments, privilege_is_root() ? "--system" : "--user");
    for (struct slice rest = slice_of(words), word; (word = slice_take_word(&rest, " ")).length;)
        vector_push(arena, &arguments, arena_format(arena, "%.*s", SLICE_ARGS(word)));
    vector_push(arena, &arguments, NULL);
    struct capture call;
    struct error ignored; /* the caller has other ways to try, and names them all if none works */
    return capture_start(&call, arguments.items, "/", &ignored) &&
           capture_finish(&call, PATIENCE_MS, ANSWER_SIZE_LIMIT, answer, &ignored);
}

/* The system's manager marks what it delegates, from version 251. A user's manager has to be asked. */
bool systemd_has_delegated(struct arena *arena, const char *group) {
    AUTO_BUFFER struct buffer answer = {0};
    const char *kind = slice_ends_with(slice_of(group), SLICE(".scope")) ? "Scope" : "Service";
    return getxattr(group, "user.delegate", NULL, 0) > 0 ||
           (ask(arena,
                arena_format(arena, "get-property " SERVICE " " OBJECT "/unit/self " SERVICE ".%s Delegate",
                             kind),
                &answer) &&
            slice_equals(buffer_slice(&answer), SLICE("b true\n")));
}

bool systemd_start_scope(struct arena *arena, const char *unit) {
    AUTO_BUFFER struct buffer answer = {0};
    return ask(arena,
               arena_format(arena,
                            "call " SERVICE " " OBJECT " " SERVICE
                            ".Manager StartTransientUnit ssa(sv)a(sa(sv)) "
                            "%s fail 3 PIDs au 1 %d Delegate b true CollectMode s inactive-or-failed 0",
                            unit, getpid()),
               &answer);
}
