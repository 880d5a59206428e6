/* `register`: tells a container engine of netpolicy-oci. */
#include "base/file.h"
#include "base/process.h"
#include "conf/load.h"
#include "conf/model/locations.h"
#include "netpolicy/commands/commands.h"
#include "netpolicy/copy/escape.h"
#include "netpolicy/engines/engine.h"
#include "netpolicy/host/confirm.h"
#include "netpolicy/oci/call.h"
#include "netpolicy/rootfs/search_path.h"
#include "netpolicy/sandbox/spec.h"

#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_NAME "credproxy"

enum {
    NAME_LIMIT = 64
};

static const struct engine *const engines[] = {&docker_engine, &podman_engine};

/* The engines' own runtimes, which an entry of ours would replace for every container. */
static const char *const taken_names[] = {"runc", "crun",  "crun-vm", "crun-wasm", "kata",
                                          "krun", "runsc", "youki",   "runj",      "ocijail"};

struct wishes {
    const char *name;
    const char *profile;
    const char *proxy;
    const char *runtime;
    bool is_agreed;
    bool undoes;
    bool takes_all;
};

static const char *find_program(struct arena *arena, const char *name) {
    return program_find(arena, name, arena_format(arena, "%s:" SYSTEM_PATH, location_trusted_path(arena)));
}

static const struct engine *choose_engine(struct invocation *invocation) {
    const char *named = invocation->arguments[0];
    const struct engine *chosen = NULL;
    for (size_t i = 0; i < COUNT_OF(engines); i++) {
        if (named ? strcmp(named, engines[i]->name) != 0
                  : !find_program(&invocation->arena, engines[i]->program))
            continue;
        if (chosen)
            invocation_reject(invocation, "both engines are installed, so say which: docker or podman");
        chosen = engines[i];
    }
    if (!chosen && named)
        invocation_reject(invocation, "the engine must be docker or podman, not '%s'", named);
    if (!chosen)
        invocation_reject(invocation,
                          "neither dockerd nor podman is installed, so say which: docker or podman");
    return chosen;
}

static void check_wishes(const struct invocation *invocation, const struct wishes *wishes) {
    const char *name = wishes->name;
    if (wishes->takes_all && (!wishes->undoes || name))
        invocation_reject(invocation, "--all goes with --undo, in place of --name");
    if (name && (!slice_is_word(slice_of(name), "-_") || name[0] == '-' || strlen(name) > NAME_LIMIT))
        invocation_reject(invocation, "--name takes up to %d letters, digits, - and _, and no - at the start",
                          NAME_LIMIT);
    for (size_t i = 0; name && i < COUNT_OF(taken_names); i++)
        if (strcmp(name, taken_names[i]) == 0)
            invocation_reject(invocation, "%s is the name of an engine's own runtime; choose another", name);
    const char *values[] = {wishes->profile, wishes->proxy, wishes->runtime};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        if (values[i] && !*values[i])
            invocation_reject(invocation, "--profile, --proxy and --runtime cannot be empty");
}

/* Root's engine runs the program for every container from now on, so whoever can replace it becomes root. */
static bool check_only_root_changes(struct arena *arena, const char *program, struct error *error) {
    AUTO_FREE char *real = realpath(program, NULL);
    const char *ways[] = {program, real ? real : program};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        for (const char *path = ways[i]; path[1]; path = path_parent(arena, path)) {
            struct stat status;
            if (stat(path, &status) < 0)
                return fail(error, "cannot examine %s: %m", path);
            bool is_sticky = S_ISDIR(status.st_mode) && (status.st_mode & S_ISVTX);
            if (status.st_uid != 0 || (!is_sticky && (status.st_mode & S_IWOTH)))
                return fail(error,
                            "root would run %s for each container, and another user can change %s; "
                            "install it where only root can, such as in /usr/local",
                            program, path);
            if (status.st_gid != 0 && !is_sticky && (status.st_mode & S_IWGRP))
                return fail(error,
                            "root would run %s for each container, and the group %u can change %s; "
                            "run `chmod g-w %s`, or install it where only root can, such as in /opt",
                            program, status.st_gid, path, path);
        }
    }
    return true;
}

static bool check_program(const struct registration *registration, const char *program, struct error *error) {
    struct stat status;
    if (stat(program, &status) < 0 || access(program, X_OK) < 0)
        return fail(error, "cannot run %s: %m", program);
    return file_require_regular(program, error) &&
           (registration->is_rootless || check_only_root_changes(registration->arena, program, error));
}

static const char *find_own_settings(struct arena *arena) {
    const char *folder = getenv("XDG_CONFIG_HOME");
    const char *home = location_home(arena);
    return folder && folder[0] == '/' ? folder : home ? path_absolute(arena, home, ".config") : NULL;
}

static bool find_places(struct registration *registration, struct error *error) {
    struct arena *arena = registration->arena;
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        return fail(error, "cannot find this program's own file: %m");
    registration->wrapper = path_absolute(arena, path_parent(arena, self), WRAPPER_NAME);
    registration->is_rootless = !privilege_is_root();
    registration->settings = registration->is_rootless ? find_own_settings(arena) : "/etc";
    return registration->settings || fail(error, "cannot find your settings, since you have no home folder");
}

static bool find_proxy(struct invocation *invocation, struct wishes *wishes, struct error *error) {
    struct arena *arena = &invocation->arena;
    if (wishes->proxy) {
        wishes->proxy = path_absolute(arena, NULL, wishes->proxy);
    } else {
        AUTO_POLICY struct policy *policy = policy_open(invocation->policy_path, false, error);
        if (!policy || !policy_require_path(policy->control, "control", error))
            return false;
        wishes->proxy = path_absolute(arena, NULL, policy->control);
    }
    return control_address(wishes->proxy, &(struct sockaddr_un){0}, error);
}

static void add_argument(struct registration *registration, const char *flag, const char *value) {
    if (!value)
        return;
    vector_push(registration->arena, &registration->arguments, flag);
    vector_push(registration->arena, &registration->arguments, value);
}

static bool check_with_wrapper(const struct registration *registration, struct error *error) {
    const char *rest[] = {"--version", NULL};
    string_vector words = strings_concatenate(registration->arena, &registration->arguments,
                                              &(string_vector){rest, COUNT_OF(rest)});
    return call_parse(&(struct call){registration->arena}, (char **)words.items, error);
}

/* Any argument costs each call of the runtime a shell, so the wrapper's own default is left unsaid. */
static bool choose_arguments(struct registration *registration, const struct wishes *wishes,
                             struct error *error) {
    struct arena *arena = registration->arena;
    const char *folder = registration->is_rootless ? getenv("XDG_RUNTIME_DIR") : "/run";
    bool is_default =
        folder && strcmp(wishes->proxy, path_absolute(arena, folder, "credproxy/control.sock")) == 0;
    const char *runtime = wishes->runtime ? find_program(arena, wishes->runtime) : NULL;
    if (wishes->runtime && !runtime)
        return fail(error, "cannot find the runtime %s", wishes->runtime);
    add_argument(registration, "--proxy", is_default ? NULL : wishes->proxy);
    add_argument(registration, "--profile", wishes->profile);
    add_argument(registration, "--runtime", runtime);
    return check_with_wrapper(registration, error) &&
           check_program(registration, registration->wrapper, error) &&
           (!runtime || check_program(registration, runtime, error));
}

/* Asks the proxy what the wrapper will. The proxy and its policy may come later, so this stops nothing. */
static void try_proxy(struct arena *arena, const struct wishes *wishes) {
    struct error error;
    AUTO_CLOSE int proxy = control_connect(wishes->proxy, &error);
    if (proxy < 0 || !spec_receive(proxy, wishes->profile, NULL, arena, &(struct sandbox_spec){0}, &error))
        escape_print_line(stdout, "No container can start with it yet: %s", error.text);
}

static bool confirm(struct error *error) {
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return fail(
            error,
            "nothing was changed, since there is no terminal to ask on; if you accept this, add --yes");
    return confirm_on_terminal(stdout, "Go ahead?") || fail(error, "nothing was changed");
}

static bool carry_out(const struct engine *engine, struct registration *registration,
                      const struct wishes *wishes, struct error *error) {
    if (!engine->plan(registration, error))
        return false;
    size_t count = 0;
    vector_each (change, &registration->changes) {
        if (file_change_is_empty(change))
            continue;
        file_change_show(change);
        count++;
    }
    if (count && wishes->undoes)
        printf("%s cannot start, stop or enter a container whose runtime is gone.\n", engine->title);
    if ((count && !wishes->is_agreed && !confirm(error)) || !engine->apply(registration, error))
        return false;
    const char *name = registration->name;
    if (wishes->undoes) {
        printf(count ? "%s no longer has %s%s.\n" : "%s does not have %s%s, so nothing was changed.\n",
               engine->title, name ? "the runtime " : WRAPPER_NAME, name ? name : "");
        return true;
    }
    printf("%s has the runtime %s%s. Use it with: %s run --runtime %s IMAGE\n", engine->title, name,
           count ? "" : " already", engine->name, name);
    try_proxy(registration->arena, wishes);
    return true;
}

static int run(struct invocation *invocation) {
    struct wishes wishes = {0};
    invocation_parse(invocation, (const struct flag[]){{"name", .value = &wishes.name},
                                                       {"profile", .value = &wishes.profile},
                                                       {"proxy", .value = &wishes.proxy},
                                                       {"runtime", .value = &wishes.runtime},
                                                       {"yes", &wishes.is_agreed},
                                                       {"undo", &wishes.undoes},
                                                       {"all", &wishes.takes_all},
                                                       {0}});
    check_wishes(invocation, &wishes);
    const struct engine *engine = choose_engine(invocation);
    struct registration registration = {
        .arena = &invocation->arena, .name = wishes.name, .undoes = wishes.undoes};
    if (!wishes.name && !wishes.takes_all)
        registration.name = DEFAULT_NAME;
    struct error error;
    bool is_done = find_places(&registration, &error) &&
                   (wishes.undoes || (find_proxy(invocation, &wishes, &error) &&
                                      choose_arguments(&registration, &wishes, &error))) &&
                   carry_out(engine, &registration, &wishes, &error);
    fflush(stdout);
    return error_report(is_done, &error, EXIT_FAILURE);
}

const struct command register_command = {
    .name = "register",
    .usage = "[docker | podman] [FLAGS]",
    .summary = "Give Docker or Podman a runtime that makes each container a sandbox",
    .details =
        "      --name NAME      the runtime's name, for `docker run --runtime NAME`; by default " DEFAULT_NAME
        "\n"
        "      --profile NAME   the policy's profile for its containers; by default the top level\n"
        "      --proxy SOCKET   the shared proxy; by default the policy's `control`\n"
        "      --runtime PATH   the real runtime, runc or crun; by default the first that is found\n"
        "      --yes            do not ask\n"
        "      --undo           take the runtime away again; remove its containers first\n"
        "      --all            with --undo, take away every runtime that uses this installation\n\n"
        "It shows the change and asks first. As root it changes the settings in /etc, and otherwise those "
        "of\n"
        "your own rootless engine. Name the engine if both are installed.\n"
        "Exits 0 if it did what was asked, else 1.\n",
    .examples = {{"Let Docker guard containers that are run with --runtime credproxy",
                  "sudo netpolicy register docker --yes"},
                 {"Give your own Podman a second runtime, whose containers get the profile ci",
                  "netpolicy register podman --name credproxy-ci --profile ci --yes"},
                 {"Put Docker's settings back as they were", "sudo netpolicy register docker --undo --yes"}},
    .run = run,
    .usage_status = EXIT_USAGE,
    .most_operands = 1,
};
