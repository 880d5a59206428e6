#include "netpolicy/sandbox/environment.h"

#include "base/slice.h"
#include "certs/bundle.h"
#include "conf/model/policy.h"
#include "netpolicy/limits/limits.h"
#include "netpolicy/limits/visible.h"
#include "netpolicy/mounts/places.h"
#include "netpolicy/rootfs/programs.h"
#include "netpolicy/rootfs/search_path.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SHORTEST_RECOGNISABLE_SECRET = 8
};

static const char *const fixed[] = {
    "HOME=" SANDBOX_HOME,
    "USER=" SANDBOX_USER,
    "LOGNAME=" SANDBOX_USER,
    "JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore=" SANDBOX_JAVA_STORE,
    "GIT_CONFIG_SYSTEM=" SANDBOX_GIT_SETTINGS, /* a git that is not the system's looks elsewhere */
};

static const char *const inherited[] = {
    "TERM", "COLORTERM", "NO_COLOR", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "GIT_AUTHOR_NAME",
    "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL",
    /* Version managers choose the program to run by these. */
    "PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION", "RUSTUP_TOOLCHAIN"};

/* For clients that bring their own roots, or look for the system's elsewhere. */
static const char *const bundle_variables[] = {
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
    "npm_config_cafile",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
    "AWS_CA_BUNDLE",
    "DENO_CERT",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
};

static struct slice name_of(const char *assignment) {
    return (struct slice){assignment, strcspn(assignment, "=")};
}

static const char **find(const string_vector *assignments, struct slice name) {
    vector_each (assignment, assignments)
        if (slice_equals(name_of(*assignment), name))
            return assignment;
    return NULL;
}

static void set(struct plan *plan, const char *assignment) {
    const char **earlier = find(&plan->environment, name_of(assignment));
    if (earlier)
        *earlier = assignment;
    else
        vector_push(plan->arena, &plan->environment, assignment);
}

static const char *from_caller(struct plan *plan, const char *name) {
    const char *value = getenv(name);
    return value ? arena_format(plan->arena, "%s=%s", name, value) : NULL;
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
static bool check_command(const struct plan *plan, const struct sandbox_spec *spec, struct error *error) {
    for (char **word = plan->command; *word; word++) {
        const char *variable = find_secret_in(spec, *word);
        if (variable)
            return fail(error,
                        "the command has the value of %s, a secret, in it; leave that out, since the proxy "
                        "adds it, or use sh -c '...' so that $%s is expanded inside",
                        variable, variable);
    }
    return true;
}

static bool add_requested(struct plan *plan, const struct sandbox_spec *spec, const char *requested,
                          struct error *error) {
    struct slice name = name_of(requested);
    bool has_value = requested[name.length] == '=';
    if (!variable_name_is_valid(name))
        return fail(error, "--env takes NAME or NAME=VALUE, with a name of letters, digits and _");
    if (find(&spec->secret_variables, name) || (!has_value && find(&spec->placeholders, name)))
        return fail(error,
                    "%.*s is a secret's variable, and cannot go into the sandbox; the proxy adds the secret",
                    SLICE_ARGS(name));
    const char *assignment = has_value ? requested : from_caller(plan, requested);
    if (!assignment || strcmp(requested, "PATH") == 0) /* the caller's PATH is the default */
        return true;
    const char *variable = find_secret_in(spec, assignment + name.length);
    if (variable)
        return fail(error, "%.*s would carry the value of %s, a secret, into the sandbox", SLICE_ARGS(name),
                    variable);
    set(plan, assignment);
    return true;
}

static void add_java_option(struct plan *plan, const char *name, uint64_t value) {
    const char **options = find(&plan->environment, SLICE("JAVA_TOOL_OPTIONS"));
    *options = arena_format(plan->arena, "%s -XX:%s=%" PRIu64, *options, name, value);
}

/* Go reads no cgroup's memory limit. Java believes one only if it sees more controllers than a sandbox has.
 */
static void tell_memory_limit(struct plan *plan) {
    uint64_t memory = limits_get(&plan->settings, AMOUNT_MEMORY);
    add_java_option(plan, "ErgoHeapSizeLimit", memory / 2);
    set(plan, arena_format(plan->arena, "GOMEMLIMIT=%" PRIu64, memory / 4 * 3));
    if (plan_uses_gvisor(plan)) /* under gVisor, Node finds no cgroup */
        set(plan, arena_format(plan->arena, "NODE_OPTIONS=--max-old-space-size=%" PRIu64, memory >> 21));
}

/* Few programs read a CPU quota, so variables tell them the count. Setting the affinity would tell them all,
 * but could tie busy sandboxes to one processor while others idle. `nproc` reads OpenMP's variable. */
static void tell_processors(struct plan *plan) {
    static const char *const names[] = {"OMP_NUM_THREADS", "GOMAXPROCS", "PYTHON_CPU_COUNT"};
    uint64_t count = visible_processors(&plan->settings);
    if (!count)
        return;
    add_java_option(plan, "ActiveProcessorCount", count);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        set(plan, arena_format(plan->arena, "%s=%" PRIu64, names[i], count));
}

/* rustup looks for its toolchains below HOME, which is a different folder in the sandbox. */
static void tell_rustup_home(struct plan *plan) {
    const char *home = program_rustup_home(plan->arena);
    const char *place = home ? place_inside(plan->arena, &plan->mounts, home) : NULL;
    if (place && access(home, F_OK) == 0)
        set(plan, arena_format(plan->arena, "RUSTUP_HOME=%s", place));
}

bool environment_plan(struct plan *plan, const struct sandbox_spec *spec, struct error *error) {
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        set(plan, fixed[i]);
    if (limits_was_asked(&plan->settings, AMOUNT_MEMORY))
        tell_memory_limit(plan);
    tell_processors(plan);
    tell_rustup_home(plan);
    for (size_t i = 0; i < COUNT_OF(inherited); i++) {
        const char *assignment = from_caller(plan, inherited[i]);
        if (assignment)
            set(plan, assignment);
    }
    for (size_t i = 0; i < COUNT_OF(bundle_variables); i++)
        set(plan, arena_format(plan->arena, "%s=%s", bundle_variables[i], bundle_paths[0]));
    set(plan, arena_format(plan->arena, "PWD=%s", plan->working_directory));
    vector_each (placeholder, &spec->placeholders)
        set(plan, *placeholder);
    vector_each (requested, &plan->settings.lists[SETTING_VARIABLES])
        if (!add_requested(plan, spec, *requested, error))
            return false;
    const char **given_path = find(&plan->environment, SLICE("PATH"));
    plan->root.search_path = (struct search_path){
        .arena = plan->arena, .mounts = &plan->mounts, .working_directory = plan->working_directory};
    search_path_plan(&plan->root.search_path, given_path ? *given_path + strlen("PATH=") : NULL);
    return check_command(plan, spec, error);
}

void environment_finish(struct plan *plan) {
    set(plan, arena_format(plan->arena, "PATH=%s", plan->root.search_path.text));
}
