/* Tries each boundary from inside a sandbox, against what `verify` has laid out. It prints a line for each
 * try, "BOUNDARY ok" or "BOUNDARY WHAT WENT WRONG", then PROBE_END, and waits to be killed. */
#pragma once

#define PROBE_COMMAND "netpolicy:probe"
#define PROBE_END "end"
#define PROBE_VARIABLE "NETPOLICY_VERIFY_CANARY"
#define PROBE_MARK "netpolicy-verify-canary"

enum probe_argument {
    PROBE_UNMOUNTED_FILE,
    PROBE_MOUNTED_FOLDER, /* read-only, with .env and socket in it */
    PROBE_PORT,           /* TCP and UDP on the host's 127.0.0.1; also names an abstract socket */
    PROBE_HOST_PROCESS,
    PROBE_ARGUMENT_COUNT,
};

_Noreturn void probe_run(char **arguments);
