/* Commands that a job runs with no exec, so that they need no program in the sandbox and work where
 * sandbox.commands forbids one. The job is confined as for any command by then, and has only its standard
 * streams. docs/reference/staying.md describes them. */
#pragma once

/* Returns only if the first word names no built-in command. */
void builtin_run(char **words);
