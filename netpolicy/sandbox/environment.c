#include "netpolicy/sandbox/environment.h"

#include "base/file.h"
#include "base/slice.h"
#include "certs/bundle.h"
#include "conf/model/policy.h"
#include "netpolicy/limits/limits.h"
#include "netpolicy/limits/visible.h"
#include "netpolicy/mounts/places.h"
#include "netpolicy/rootfs/programs.h"
#include "netpolicy/rootfs/search_path.h"
#include "netpolicy/rootfs/trust.h"
#include "netpolicy/sandbox/variables.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const fixed[] = {
    "HOME=" SANDBOX_HOME,
    "USER=" SANDBOX_USER,
    "LOGNAME=" SANDBOX_USER,
    "JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore=" SANDBOX_JAVA_STORE,
    "GIT_CONFIG_SYSTEM=" SANDBOX_GIT_SETTINGS, /* a git that is not the system's looks elsewhere */
};

static const char *const for_images[] = {"HOME=" IMAGE_HOME, "USER=root", "LOGNAME=root",
                                         "PATH=" SYSTEM_PATH};

static const char *const inherited[] = {"TERM",
                                        "COLORTERM",
                                        "NO_COLOR",
                                        "TZ",
                                        "GIT_AUTHOR_NAME",
                                        "GIT_AUTHOR_EMAIL",
                                        "GIT_COMMITTER_NAME",
                                        "GIT_COMMITTER_EMAIL",
                                        NULL};

/* These name locales and versions of programs, which an image may not have. */
static const char *const inherited_with_system[] = {
    "LANG",          "LC_ALL",         "LC_CTYPE",         "PYENV_VERSION",
    "RBENV_VERSION", "NODENV_VERSION", "RUSTUP_TOOLCHAIN", NULL};

static void set(struct plan *plan, const char *assignment) {
    const char **earlier = variables_find(&plan->environment, variable_name(assignment));
    if (earlier)
        *earlier = assignment;
    else
        vector_push(plan->arena, &plan->environment, assignment);
}

static bool add_requested(struct plan *plan, const struct sandbox_spec *spec, const char *requested,
                          struct error *error) {
    const char *assignment = NULL;
    if (!variables_resolve(plan->arena, spec, requested, &assignment, error))
        return false;
    if (assignment)
        set(plan, assignment);
    return true;
}

static void add_java_option(struct plan *plan, const char *name, uint64_t value) {
    const char **options = variables_find(&plan->environment, SLICE("JAVA_TOOL_OPTIONS"));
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
    const char *toolchains = home ? path_absolute(plan->arena, home, "toolchains") : NULL;
    const char *place = home ? place_inside(plan->arena, &plan->mounts, toolchains) : NULL;
    if (place && access(home, F_OK) == 0)
        set(plan, arena_format(plan->arena, "RUSTUP_HOME=%s", path_parent(plan->arena, place)));
}

/* All that is set after this, such as the CA's variables and the placeholders, replaces the image's. */
static void add_images_variables(struct plan *plan) {
    const char *java_options = *variables_find(&plan->environment, SLICE("JAVA_TOOL_OPTIONS"));
    for (size_t i = 0; i < COUNT_OF(for_images); i++)
        set(plan, for_images[i]);
    vector_each (assignment, &plan->root.image->environment)
        set(plan, *assignment);
    const char **images_options = variables_find(&plan->environment, SLICE("JAVA_TOOL_OPTIONS"));
    if (*images_options != java_options)
        *images_options = arena_format(plan->arena, "%s %s", *images_options, strchr(java_options, '=') + 1);
    set(plan, "GIT_CONFIG_SYSTEM=" IMAGE_GIT_SETTINGS);
    if (plan->settings.lists[SETTING_HOME].count || layers_are_locked(&plan->settings))
        set(plan, "HOME=" IMAGE_HOME);
}

static void add_inherited(struct plan *plan, const char *const *names) {
    for (; *names; names++) {
        const char *assignment = variable_from_caller(plan->arena, *names);
        if (assignment)
            set(plan, assignment);
    }
}

bool environment_plan(struct plan *plan, const struct sandbox_spec *spec, struct error *error) {
    const struct image *image = plan->root.image;
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        set(plan, fixed[i]);
    if (image)
        add_images_variables(plan);
    if (limits_was_asked(&plan->settings, AMOUNT_MEMORY))
        tell_memory_limit(plan);
    tell_processors(plan);
    add_inherited(plan, inherited);
    if (!image) {
        tell_rustup_home(plan);
        vector_each (assignment, &plan->tools.variables)
            set(plan, *assignment);
        add_inherited(plan, inherited_with_system);
    }
    for (const char *const *name = trust_variables; *name; name++)
        set(plan, arena_format(plan->arena, "%s=%s%s", *name, image ? IMAGE_OWN_FILES : "", bundle_paths[0]));
    set(plan, arena_format(plan->arena, "PWD=%s", plan->working_directory));
    if (ssh_plan_has_agent(&plan->ssh))
        set(plan, "SSH_AUTH_SOCK=" SOCKET_FOLDER "/" SSH_AGENT_NAME);
    if (plan->ssh.git_overrides)
        set(plan, arena_format(plan->arena, "GIT_CONFIG_PARAMETERS=%s", plan->ssh.git_overrides));
    vector_each (placeholder, &spec->placeholders)
        set(plan, *placeholder);
    vector_each (requested, &plan->settings.lists[SETTING_VARIABLES])
        if (!add_requested(plan, spec, *requested, error))
            return false;
    const char **given_path = variables_find(&plan->environment, SLICE("PATH"));
    plan->root.search_path = (struct search_path){
        .arena = plan->arena, .mounts = &plan->mounts, .working_directory = plan->working_directory};
    if (image)
        plan->root.search_path.text = *given_path + strlen("PATH=");
    else
        search_path_plan(&plan->root.search_path, given_path ? *given_path + strlen("PATH=") : NULL);
    return variables_check_command(spec, (const char *const *)plan->command, error);
}

void environment_finish(struct plan *plan) {
    set(plan, arena_format(plan->arena, "PATH=%s", plan->root.search_path.text));
}
