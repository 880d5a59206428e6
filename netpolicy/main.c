#include "netpolicy/commands/commands.h"

int main(int argc, char **argv) {
    static const struct command *const commands[] = {
        &agent_command,          &agents_command,        &run_command,
        &start_command,          &exec_command,          &cp_command,
        &receive_command,        &session_command,       &mcp_command,
        &presets_command,        &trust_command,         &diff_command,
        &accept_command,         &discard_command,       &restore_command,
        &verify_command,         &list_command,          &kill_command,
        &images_command,         &snapshot_command,      &pack_layer_command,
        &describe_image_command, &probe_command,         &register_command,
        &apply_command,          &status_command,        &remove_command,
        &publish_command,        &relay_sockets_command, &hold_command,
        &guard_command,          &set_up_node_command,   NULL,
    };
    static const struct program program = {
        .summary = "Runs commands in a sandbox whose only way out is credproxy.",
        .commands = commands,
        .examples = {{"Run a coding agent on its own copy of this project", "netpolicy agent claude"},
                     {"Run a command that may reach one site and nothing else",
                      "netpolicy run --allow https://example.com -- curl https://example.com"},
                     {"Check that sandboxes hold on this machine", "netpolicy verify"}},
    };
    return command_dispatch(&program, argc, argv);
}
