/* `agent`: a `run` whose flags, policy and home come from an agent's data file and the user's own settings.
 */
#include "base/file.h"
#include "base/system.h"
#include "netpolicy/agent/project.h"
#include "netpolicy/agent/reach.h"
#include "netpolicy/commands/agent_rules.h"
#include "netpolicy/commands/commands.h"
#include "netpolicy/commands/offer.h"
#include "netpolicy/copy/listing.h"
#include "netpolicy/copy/store.h"
#include "netpolicy/mounts/layout.h"
#include "netpolicy/mounts/places.h"
#include "netpolicy/sandbox/variables.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    NAME_DIGITS = 4
};

struct agent_run {
    struct request request;
    struct arena *arena;
    struct agent agent;
    struct import import;
    struct result result;
    string_vector kept_copies; /* of the project, if this run makes a new one */
    bool never_asks;
};

/* `--rw` with no path means the project. */
static bool take_bare_rw(struct invocation *invocation) {
    string_vector names = agent_names(&invocation->arena);
    char **words = invocation->arguments;
    for (int i = 1; i + 1 < invocation->argument_count && !strings_have(&names, words[i]); i++) {
        if (word_is_among(slice_of(words[i]),
                          "--name --preset --profile")) { /* whose value can be an agent's name */
            i++;
            continue;
        }
        bool has_path = words[i + 1][0] != '-' && !strings_have(&names, words[i + 1]);
        if (strcmp(words[i], "--rw") != 0 || has_path)
            continue;
        memmove(words + i, words + i + 1, (size_t)(invocation->argument_count-- - i) * sizeof *words);
        return true;
    }
    return false;
}

static bool has_mount_at_working_directory(struct arena *arena, const struct sandbox_settings *flags) {
    static const enum setting_list kinds[] = {SETTING_WRITABLE, SETTING_COPIED, SETTING_READ_ONLY};
    AUTO_FREE char *working = realpath(".", NULL);
    for (size_t i = 0; working && i < COUNT_OF(kinds); i++)
        vector_each (argument, &flags->lists[kinds[i]]) {
            AUTO_FREE char *source = realpath(place_argument_path(arena, *argument), NULL);
            if (source && path_below(source, working))
                return true;
        }
    return false;
}

/* A name that a kept copy has would go on in that copy. */
static const char *choose_name(struct arena *arena, const char *agent) {
    string_vector taken = store_list(arena);
    for (char digits[NAME_DIGITS + 1] = "";;) {
        random_hex(digits, NAME_DIGITS);
        const char *name = arena_format(arena, "%s-%s", agent, digits);
        if (!strings_have(&taken, name))
            return name;
    }
}

static void set_flags(struct agent_run *run, const char *project, bool is_live) {
    struct launch *launch = &run->request.launch;
    struct sandbox_settings *flags = &launch->flags;
    if (!has_mount_at_working_directory(run->arena, flags))
        vector_push(run->arena, &flags->lists[is_live ? SETTING_WRITABLE : SETTING_COPIED], project);
    if (!launch->name && flags->lists[SETTING_COPIED].count)
        run->kept_copies = listing_find_idle(run->arena, project);
    flags->lists[SETTING_VARIABLES] =
        strings_concatenate(run->arena, &run->agent.variables, &flags->lists[SETTING_VARIABLES]);
    if (!flags->amounts[AMOUNT_SIGN_COMMITS])
        flags->amounts[AMOUNT_SIGN_COMMITS] = SIGN_IF_SET_UP;
    launch->name = launch->name ? launch->name : choose_name(run->arena, run->agent.name);

    string_vector command = strings_concatenate(run->arena, &run->agent.command, &(string_vector){0});
    do
        vector_push(run->arena, &command, *++launch->command);
    while (*launch->command);
    launch->command = (char **)command.items;
}

static void say_reach(const struct launch *launch, const struct plan *plan, struct slice rules) {
    const struct agent_run *run = CONTAINER_OF(launch, struct agent_run, request.launch);
    reach_print(&(struct reach){run->agent.name, launch->name, &run->kept_copies, &run->import.named_files,
                                &run->result.notices, rules},
                plan);
}

/* An image has its own programs, and another policy or PATH may too. */
static bool find_program(struct agent_run *run, struct error *error) {
    const struct launch *launch = &run->request.launch;
    const char **program = run->agent.command.items;
    const char *installed =
        run->agent.installed_at ? agent_host_path(run->arena, &run->agent, run->agent.installed_at) : NULL;
    if (run->request.source.has_image || program_find(run->arena, *program, getenv("PATH")))
        return true;
    if (installed && access(installed, X_OK) == 0)
        *program = installed;
    return *program == installed || launch->policy_path || launch->control || launch->profile ||
           variables_find(&launch->flags.lists[SETTING_VARIABLES], SLICE("PATH")) ||
           fail(error, "%s is not on your PATH; install it, or give an --image that has it", *program);
}

/* On a shared proxy its policy alone decides, so there the agent brings no rule. */
static bool prepare(struct agent_run *run, bool is_live, struct error *error) {
    struct request *request = &run->request;
    struct launch *launch = &request->launch;
    const char *project = project_find(run->arena, error);
    if (!project || !agent_load(run->arena, launch->command[0], &run->agent, error) ||
        !find_program(run, error))
        return false;
    bool is_private = !launch->control && !launch->network;
    run->import = (struct import){.arena = run->arena,
                                  .agent = &run->agent,
                                  .project = project,
                                  .home_inside = request->source.has_image ? IMAGE_HOME : SANDBOX_HOME,
                                  .host_ports = &launch->host_ports,
                                  .named_presets = &request->source.preset_flags,
                                  .notices = &run->result.notices,
                                  .policy = is_private ? value_new(run->arena, VALUE_MAP, NULL) : NULL};
    if (!import_run(&run->import, error))
        return false;
    vector_push(run->arena, &launch->flags.lists[SETTING_HOME], run->import.home.path);
    set_flags(run, project, is_live);
    launch->say_reach = say_reach;
    launch->resets_terminal = true;
    request->source.is_asking = is_private && !run->never_asks && !request->source.is_learning;
    return !is_private || agent_rules_add(request, &run->import, error);
}

/* The agent's own advice on resuming names a command that would run outside the sandbox. */
static void say_how_to_go_on(struct agent_run *run) {
    struct copy_report *report = &run->result.copy;
    const char *resume = run->agent.resume ? arena_format(run->arena, " %s", run->agent.resume) : "";
    if (report->is_kept)
        buffer_append_format(&report->text, "    netpolicy agent --name %s %s%s\n", run->request.launch.name,
                             run->agent.name, resume);
    else if (resume[0] && offer_is_possible())
        log_append(&report->text, "to take up this conversation again: netpolicy agent %s%s", run->agent.name,
                   resume);
}

static int run_agent(struct invocation *invocation) {
    struct agent_run run = {.arena = &invocation->arena};
    struct launch *launch = &run.request.launch;
    bool is_live = take_bare_rw(invocation);
    request_parse(invocation, &run.request, (const struct flag[]){{"no-ask", &run.never_asks}, {0}});
    if (launch->flags.lists[SETTING_HOME].count)
        invocation_reject(invocation,
                          "an agent has a home of its own for each project, so --home cannot be used");
    if (run.never_asks && run.request.source.is_asking)
        invocation_reject(invocation, "give only one of --ask and --no-ask");

    struct error error;
    bool has_run = prepare(&run, is_live, &error) && request_run(&run.request, &run.result, &error);
    if (has_run)
        say_how_to_go_on(&run);
    else
        agent_rules_explain(&run.request, &run.agent, &error);
    int status = request_conclude(&run.result, has_run ? NULL : &error, launch->captures_output,
                                  run.request.fails_on_deny, !launch->control);
    if (run.result.copy.is_kept && !launch->captures_output && offer_is_possible())
        offer_copy(launch->name);
    result_free(&run.result);
    return status;
}

const struct command agent_command = {
    .name = "agent",
    .usage = "[FLAGS] NAME [ARGUMENT...]",
    .summary = "Run a coding agent on its own copy of this project, with your settings and without your keys",
    .details =
        "      --rw             with no path: work on the project itself, in place of a copy\n"
        "      --no-ask         refuse what no rule allows, in place of asking you\n\n"
        "It takes the flags of `netpolicy run` too, except --home. `netpolicy agents` lists the names.\n"
        "The arguments after NAME are the agent's own. Exits as `run` does.\n",
    .examples = {{"Work with Claude Code, and then review and accept what it changed",
                  "netpolicy agent claude"},
                 {"Give Codex one task, with read access to GitHub and a budget",
                  "netpolicy agent --preset github:read --max-usd 2 codex exec 'Fix the tests'"}},
    .run = run_agent,
    .usage_status = EXIT_SETUP_FAILED,
    .fewest_operands = 1,
    .most_operands = OPERANDS_ARE_A_COMMAND,
};
