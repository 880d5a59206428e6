/* `agents`: the agents that `agent` can run. */
#include "base/file.h"
#include "base/folder.h"
#include "conf/model/locations.h"
#include "netpolicy/agent/definition.h"
#include "netpolicy/agent/home.h"
#include "netpolicy/agent/project.h"
#include "netpolicy/commands/commands.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

static bool describe(struct arena *arena, const char *name, const char *project, struct error *error) {
    struct agent agent;
    if (!agent_load(arena, name, &agent, error))
        return false;
    const char *program = program_find(arena, agent.command.items[0], getenv("PATH"));
    if (!program && agent.installed_at)
        program = program_find(arena, agent_host_path(arena, &agent, agent.installed_at), "");
    const char *home = project ? home_path(arena, name, project) : NULL;
    print_line("%-10s %s", name, agent.about);
    print_line("  program  %s", program ? location_shorten(arena, program) : "not on your PATH");
    if (agent.source)
        print_line("  file     %s", location_shorten(arena, agent.source));
    if (home && folder_has(AT_FDCWD, home))
        print_line("  home     %s", location_shorten(arena, home));
    return true;
}

static int run(struct invocation *invocation) {
    struct arena *arena = &invocation->arena;
    struct agent agent;
    struct error error;
    invocation_parse(invocation, NULL);
    if (invocation->argument_count) {
        if (!agent_load(arena, invocation->arguments[0], &agent, &error))
            return error_report(false, &error, EXIT_FAILURE);
        fwrite(agent.text.data, 1, agent.text.length, stdout);
        return EXIT_SUCCESS;
    }
    int status = EXIT_SUCCESS;
    const char *project = project_find(arena, &error);
    string_vector names = agent_names(arena);
    vector_each (name, &names)
        status |= error_report(describe(arena, *name, project, &error), &error, EXIT_FAILURE);
    return status;
}

const struct command agents_command = {
    .name = "agents",
    .usage = "[NAME]",
    .summary = "List the coding agents, with their programs and their homes for this project",
    .details = "\nWith a name, it prints that agent's data file.\n",
    .examples = {{"See which agents are installed", "netpolicy agents"},
                 {"See what is copied and set for Claude Code", "netpolicy agents claude"}},
    .run = run,
    .usage_status = EXIT_USAGE,
    .most_operands = 1,
};
