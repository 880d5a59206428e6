#include "netpolicy/oci/variables.h"

#include "certs/bundle.h"
#include "netpolicy/mounts/layout.h"
#include "netpolicy/oci/document.h"
#include "netpolicy/oci/record.h"
#include "netpolicy/rootfs/trust.h"
#include "netpolicy/sandbox/variables.h"

#define JAVA_OPTIONS "JAVA_TOOL_OPTIONS"
#define JAVA_TRUST "-Djavax.net.ssl.trustStore=" IMAGE_OWN_FILES SANDBOX_JAVA_STORE

string_vector container_variables_plan(struct arena *arena, const struct sandbox_spec *spec) {
    string_vector changes = strings_concatenate(arena, &spec->secret_variables, &(string_vector){0});
    for (const char *const *name = trust_variables; *name; name++)
        vector_push(arena, &changes, arena_format(arena, "%s=" IMAGE_OWN_FILES "%s", *name, bundle_paths[0]));
    changes = strings_concatenate(arena, &changes, &spec->placeholders);
    vector_each (assignment, &spec->settings.lists[SETTING_VARIABLES])
        if (strchr(*assignment,
                   '=')) /* a bare name is for a caller's variable, and a container has no caller */
            vector_push(arena, &changes, *assignment);
    return changes;
}

/* Podman and Kubernetes may list a name twice. */
static void change(struct arena *arena, string_vector *environment, const char *assignment) {
    size_t kept = 0;
    vector_each (earlier, environment)
        if (!slice_equals(variable_name(*earlier), variable_name(assignment)))
            environment->items[kept++] = *earlier;
    environment->count = kept;
    if (strchr(assignment, '='))
        vector_push(arena, environment, assignment);
}

static void add_java_trust(struct arena *arena, string_vector *environment) {
    const char *options = JAVA_OPTIONS "=";
    vector_each (assignment, environment)
        if (slice_equals(variable_name(*assignment), SLICE(JAVA_OPTIONS)) && strchr(*assignment, '='))
            options = *assignment;
    if (!slice_ends_with(slice_of(options), SLICE(JAVA_TRUST)))
        change(arena, environment,
               arena_format(arena, "%s%s" JAVA_TRUST, options, strchr(options, '=')[1] ? " " : ""));
}

void container_variables_apply(struct arena *arena, const string_vector *changes, struct value *process) {
    string_vector environment = document_texts(arena, process, "env");
    vector_each (assignment, changes)
        change(arena, &environment, *assignment);
    add_java_trust(arena, &environment);
    document_put_texts(arena, process, "env", &environment);
}

bool container_variables_save(struct arena *arena, const char *record, const string_vector *changes,
                              struct error *error) {
    struct value *saved = value_new(arena, VALUE_MAP, NULL);
    document_put_texts(arena, saved, "changes", changes);
    return document_write(arena_format(arena, "%s" RECORD_VARIABLES, record), saved, error);
}

bool container_variables_load(struct arena *arena, const char *record, string_vector *changes,
                              struct error *error) {
    const struct value *saved =
        document_read(arena, arena_format(arena, "%s" RECORD_VARIABLES, record), error);
    *changes = document_texts(arena, saved, "changes");
    return saved != NULL;
}
