#pragma once

#include "base/command.h"
#include "base/error.h"

extern const struct command agent_command;
extern const struct command agents_command;
extern const struct command run_command;
extern const struct command start_command;
extern const struct command exec_command;
extern const struct command cp_command;
extern const struct command receive_command;
extern const struct command session_command;
extern const struct command mcp_command;
extern const struct command presets_command;
extern const struct command trust_command;
extern const struct command verify_command;
extern const struct command probe_command;
extern const struct command list_command;
extern const struct command kill_command;
extern const struct command images_command;
extern const struct command describe_image_command;
extern const struct command snapshot_command;
extern const struct command pack_layer_command;
extern const struct command diff_command;
extern const struct command accept_command;
extern const struct command discard_command;
extern const struct command restore_command;
extern const struct command guard_command;
extern const struct command publish_command;
extern const struct command relay_sockets_command;
extern const struct command register_command;
extern const struct command apply_command;
extern const struct command status_command;
extern const struct command remove_command;
extern const struct command hold_command;
extern const struct command set_up_node_command;
