#include "netpolicy/sandbox/variables.h"

#include <stdlib.h>

enum {
    SHORTEST_RECOGNISABLE_SECRET = 8
};

struct slice variable_name(const char *assignment) {
    return (struct slice){assignment, strcspn(assignment, "=")};
}

const char **variables_find(const string_vector *assignments, struct slice name) {
    vector_each (assignment, assignments)
        if (slice_equals(variable_name(*assignment), name))
            return assignment;
    return NULL;
}

const char *variable_from_caller(struct arena *arena, const char *name) {
    const char *value = getenv(name);
    return value ? arena_format(arena, "%s=%s", name, value) : NULL;
}

/* The name of a secret's variable whose value, in the caller's environment, is in the text; or NULL. */
static const char *find_secret_in(const struct sandbox_spec *spec, const char *text) {
    vector_each (variable, &spec->secret_variables) {
        struct slice secret = slice_trim(slice_of(getenv(*variable)));
        if (secret.length >= SHORTEST_RECOGNISABLE_SECRET &&
            memmem(text, strlen(text), secret.data, secret.length))
            return *variable;
    }
    return NULL;
}

/* A vendor's example, pasted after `netpolicy run --`, has its $KEY expanded by the caller's shell. */
bool variables_check_command(const struct sandbox_spec *spec, const char *const *command,
                             struct error *error) {
    for (; *command; command++) {
        const char *variable = find_secret_in(spec, *command);
        if (variable)
            return fail(error,
                        "the command has the value of %s, a secret, in it; leave that out, since the proxy "
                        "adds it, or use sh -c '...' so that $%s is expanded inside",
                        variable, variable);
    }
    return true;
}

bool variables_check_assignment(const struct sandbox_spec *spec, const char *assignment,
                                struct error *error) {
    struct slice name = variable_name(assignment);
    const char *variable = find_secret_in(spec, assignment + name.length);
    return !variable || fail(error, "%.*s would carry the value of %s, a secret, into the sandbox",
                             SLICE_ARGS(name), variable);
}

bool variables_resolve(struct arena *arena, const struct sandbox_spec *spec, const char *requested,
                       const char **assignment, struct error *error) {
    struct slice name = variable_name(requested);
    bool has_value = requested[name.length] == '=';
    if (!variable_name_is_valid(name))
        return fail(error, "--env takes NAME or NAME=VALUE, with a name of letters, digits and _");
    if (variables_find(&spec->secret_variables, name) ||
        (!has_value && variables_find(&spec->placeholders, name)))
        return fail(error,
                    "%.*s is a secret's variable, and cannot go into the sandbox; the proxy adds the secret",
                    SLICE_ARGS(name));
    if (strcmp(requested, "PATH") != 0) /* the caller's PATH is the default */
        *assignment = has_value ? requested : variable_from_caller(arena, requested);
    return !*assignment || variables_check_assignment(spec, *assignment, error);
}
