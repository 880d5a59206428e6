/* `agent`: a `run` whose flags, policy and home come from an agent's data file and the user's own settings.
 */
#include "base/file.h"
#include "base/folder.h"
#include "base/system.h"
#include "conf/model/locations.h"
#include "conf/presets/key_origin.h"
#include "netpolicy/agent/downloads.h"
#include "netpolicy/agent/import.h"
#include "netpolicy/agent/project.h"
#include "netpolicy/agent/reach.h"
#include "netpolicy/agent/values/json.h"
#include "netpolicy/commands/commands.h"
#include "netpolicy/commands/offer.h"
#include "netpolicy/commands/request.h"
#include "netpolicy/copy/store.h"
#include "netpolicy/mounts/layout.h"

#include <fcntl.h>
#include <stdlib.h>

enum {
    NAME_DIGITS = 4
};

struct agent_run {
    struct request request;
    struct arena *arena;
    struct agent agent;
    bool never_asks;
};

static bool is_listed(const string_vector *names, const char *name) {
    vector_each (listed, names)
        if (strcmp(*listed, name) == 0)
            return true;
    return false;
}

/* `--rw` with no path means the project. */
static bool take_bare_rw(struct invocation *invocation) {
    string_vector names = agent_names(&invocation->arena);
    char **words = invocation->arguments;
    for (int i = 1; i + 1 < invocation->argument_count && !is_listed(&names, words[i]); i++) {
        bool has_path = words[i + 1][0] != '-' && !is_listed(&names, words[i + 1]);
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
            const char *inside = strstr(*argument, ":/");
            AUTO_FREE char *source = realpath(
                inside ? arena_copy(arena, *argument, (size_t)(inside - *argument)) : *argument, NULL);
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
        if (!is_listed(&taken, name))
            return name;
    }
}

static string_vector joined(struct arena *arena, const string_vector *first, const string_vector *second) {
    string_vector all = {0};
    vector_each (item, first)
        vector_push(arena, &all, *item);
    vector_each (item, second)
        vector_push(arena, &all, *item);
    return all;
}

static void set_flags(struct agent_run *run, const char *project, bool is_live) {
    struct launch *launch = &run->request.launch;
    struct sandbox_settings *flags = &launch->flags;
    if (!has_mount_at_working_directory(run->arena, flags))
        vector_push(run->arena, &flags->lists[is_live ? SETTING_WRITABLE : SETTING_COPIED], project);
    flags->lists[SETTING_VARIABLES] =
        joined(run->arena, &run->agent.variables, &flags->lists[SETTING_VARIABLES]);
    if (!flags->amounts[AMOUNT_SIGN_COMMITS])
        flags->amounts[AMOUNT_SIGN_COMMITS] = SIGN_IF_SET_UP;
    launch->name = launch->name ? launch->name : choose_name(run->arena, run->agent.name);

    string_vector command = joined(run->arena, &run->agent.command, &(string_vector){0});
    do
        vector_push(run->arena, &command, *++launch->command);
    while (*launch->command);
    launch->command = (char **)command.items;
}

static bool has_rules_of_the_users(struct agent_run *run) {
    const struct request *request = &run->request;
    bool has_any = request->launch.policy_path || request->source.preset_flags.count ||
                   request->source.allow_flags.count;
    string_vector policies = location_policies(run->arena);
    vector_each (policy, &policies)
        has_any |= folder_has(AT_FDCWD, *policy);
    return has_any;
}

/* The user did not name a provider, so the project's .env is not searched for its key. If none has a key, the
 * user's own rules may still lead to a model. */
static bool add_providers(struct agent_run *run, struct error *error) {
    AUTO_BUFFER struct buffer ways = {0};
    vector_each (provider, &run->agent.providers) {
        struct key_origin key = preset_key_origin(run->arena, &(struct policy_source){0}, *provider, true);
        if (key.where)
            vector_push(run->arena, &run->request.source.preset_flags, *provider);
        if (key.ways.count)
            buffer_append_format(&ways, "%s, or ", key.ways.items[0]);
    }
    return !run->agent.providers.count || has_rules_of_the_users(run) ||
           fail(error,
                "%s has no key for a model: %sname one with --preset, such as `--preset %s`, to have .env "
                "searched too, or give that preset a `secret` in your policy",
                run->agent.name, buffer_string(&ways), run->agent.providers.items[0]);
}

static void add_presets(struct agent_run *run, const struct import *import) {
    struct policy_source *source = &run->request.source;
    string_vector for_project = downloads_for_project(run->arena, import->project);
    string_vector for_agent = joined(run->arena, &run->agent.downloads, &import->downloads);
    source->preset_flags = joined(run->arena, &source->preset_flags, &run->agent.presets);
    source->optional_presets = joined(run->arena, &for_project, &for_agent);
}

static void add_layer(struct agent_run *run, struct value *policy) {
    struct arena *arena = run->arena;
    const struct node *allow = run->agent.allow;
    struct value *written = allow && allow->kind != NODE_EMPTY ? value_from_node(arena, allow) : NULL;
    struct value *rules = value_ensure(arena, policy, "allow", VALUE_LIST);
    if (written && written->kind != VALUE_LIST)
        value_add(arena, rules, NULL, written);
    for (size_t i = 0; written && written->kind == VALUE_LIST && i < written->items.count; i++)
        value_add(arena, rules, NULL, written->items.items[i]);
    vector_each (url, &run->agent.quiet)
        value_add(arena, value_ensure(arena, policy, "quiet", VALUE_LIST), NULL,
                  value_new(arena, VALUE_TEXT, *url));

    AUTO_BUFFER struct buffer text = {0};
    value_write_json(policy, &text);
    policy_source_add_layer(
        arena, &run->request.source,
        (struct policy_layer){.name = arena_format(arena, "the rules for %s", run->agent.name),
                              .text = buffer_slice(&text),
                              .kind = LAYER_AGENT});
}

static void say_reach(const struct launch *launch, const struct plan *plan, struct slice rules) {
    struct agent_run *run = CONTAINER_OF(launch, struct agent_run, request.launch);
    reach_print(&(struct reach){run->agent.name, launch->name, rules}, plan);
}

/* On a shared proxy its policy alone decides, so there the agent brings no rule. */
static bool prepare(struct agent_run *run, bool is_live, struct notices *notices, struct error *error) {
    struct request *request = &run->request;
    struct launch *launch = &request->launch;
    const char *project = project_find(run->arena, error);
    if (!project || !agent_load(run->arena, launch->command[0], &run->agent, error))
        return false;
    bool is_private = !launch->control && !launch->network;
    struct import import = {.arena = run->arena,
                            .agent = &run->agent,
                            .project = project,
                            .home_inside = request->source.has_image ? IMAGE_HOME : SANDBOX_HOME,
                            .host_ports = &launch->host_ports,
                            .notices = notices,
                            .policy = is_private ? value_new(run->arena, VALUE_MAP, NULL) : NULL};
    if (!import_run(&import, error))
        return false;
    vector_push(run->arena, &launch->flags.lists[SETTING_HOME], import.home.path);
    set_flags(run, project, is_live);
    launch->say_reach = say_reach;
    launch->resets_terminal = true;
    if (!is_private)
        return true;
    request->source.is_asking = !run->never_asks && !request->source.is_learning;
    add_presets(run, &import);
    add_layer(run, import.policy);
    return add_providers(run, error);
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

    struct result result = {0};
    struct error error;
    bool has_run =
        prepare(&run, is_live, &result.notices, &error) && request_run(&run.request, &result, &error);
    if (result.copy.is_kept)
        buffer_append_format(&result.copy.text, "    netpolicy agent --name %s %s\n", launch->name,
                             run.agent.name);
    int status = request_conclude(&result, has_run ? NULL : &error, launch->captures_output,
                                  run.request.fails_on_deny, !launch->control);
    if (result.copy.is_kept && !launch->captures_output && offer_is_possible())
        offer_copy(launch->name);
    result_free(&result);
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
