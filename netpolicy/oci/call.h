/* One call of an OCI runtime, as an engine makes it: our own flags, the runtime's, a command and its flags.
 */
#pragma once

#include "base/error.h"
#include "base/memory.h"

enum call_kind {
    CALL_OTHER, /* it starts no process in a container */
    CALL_CREATE,
    CALL_EXEC,
    CALL_DELETE,
    CALL_HELP,
};

/* Each text is NULL if its flag is not given. */
struct call {
    struct arena *arena;
    const char *proxy;
    const char *profile;
    const char *runtime;
    bool is_for_pods;

    string_vector passed; /* all the other arguments, in their order */
    const char *root;
    const char *log;
    const char *log_format;

    enum call_kind kind;
    const char *id;
    bool is_forced;
    const char *bundle;
    const char *process; /* the file that describes the process of an `exec` */
};

/* `arguments` are those after the program's name, and end with NULL. It refuses a command that it does not
 * know, since that might start a container. Even then `call` has the log. */
bool call_parse(struct call *call, char **arguments, struct error *error);

/* Writes the error where the engine looks for the runtime's: on standard error, and in the log. */
void call_report(const struct call *call, const struct error *error);

/* Becomes the real runtime, and returns only if it cannot. */
void call_pass_on(const struct call *call, struct error *error);
