#pragma once

#include "base/command.h"
#include "base/error.h"

extern const struct command serve_command;
extern const struct command serve_node_command;
extern const struct command label_node_command;
extern const struct command idle_command;
extern const struct command leave_cluster_command;
extern const struct command private_command;
extern const struct command worker_command;
extern const struct command filter_ssh_command;
extern const struct command check_command;
extern const struct command explain_command;
extern const struct command ca_command;
extern const struct command token_command;

extern const struct command first_policy_command;
extern const struct command schema_command;
extern const struct command reload_command;
extern const struct command allow_command;
extern const struct command pending_command;
extern const struct command approve_command;
extern const struct command deny_command;
extern const struct command proxy_status_command;
extern const struct command log_command;
extern const struct command usage_command;
extern const struct command prices_command;
