#include "netpolicy/commands/commands.h"

int main(int argc, char **argv) {
    static const struct command *const commands[] = {
        &run_command,  &diff_command,    &accept_command, &discard_command, &restore_command, &verify_command,
        &list_command, &kill_command,    &probe_command,  &apply_command,   &status_command,  &remove_command,
        &init_command, &publish_command, &hold_command,   &guard_command,
    };
    return command_dispatch("Runs commands in a sandbox whose only way out is credproxy.", commands,
                            COUNT_OF(commands), argc, argv);
}
