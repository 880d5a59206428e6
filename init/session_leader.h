/* When the leader of a terminal's session ends, the kernel hangs up on the foreground group, which has all
 * that a command without job control left in the background. So a later job with a terminal gets a leader of
 * ours, which takes the foreground back before it ends. */
#pragma once

#include <stdbool.h>

/* In a session's leader, whose standard input is its terminal, with the watched signals blocked. It returns
 * in a child that is in the foreground, and stays behind to pass signals on and to exit as that child does.
 * In a gVisor guest it also relays between `master` and the socket `visitor`, which is otherwise -1. */
bool session_leader_fork(int master, int visitor);
