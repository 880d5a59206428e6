/* A running sandbox's door: the socket on which its launcher takes further commands. It is an abstract socket
 * in the launcher's first network namespace, so no sandbox has a way to it, and each side checks that the
 * other is of the same user. One connection is one visit, and carries at most one command:
 *
 *   visitor                       launcher
 *                            <--  CONTROL_WELCOME
 *   CONTROL_EXECUTE          -->
 *                            <--  CONTROL_TERMINAL, if it asked for one
 *   CONTROL_SIGNAL, any time -->
 *   CONTROL_CANCEL_JOB, too  -->
 *   CONTROL_RESIZE, too      -->
 *                            <--  CONTROL_TERMINAL (TERMINAL_SHARED), if another command is on the visitor's
 *                            <--  CONTROL_QUESTION and CONTROL_QUESTION_CLOSED, any time
 *   CONTROL_ANSWER           -->
 *                            <--  CONTROL_ENDED
 *   CONTROL_DISCARD, perhaps -->
 *
 * A visitor that hangs up before CONTROL_ENDED ends all of the command's processes. */
#pragma once

#include "netpolicy/sandbox/result.h"

#define TERMINAL_SHARED "shared"

/* A sandbox listens under its id. One that stays also listens under its name, which makes that name unique.
 */
struct doors {
    int by_id;
    int by_name; /* or -1 */
};

/* Fails if the name is in use. `name` may be NULL. */
bool doors_open(struct doors *doors, const char *id, const char *name, bool stays, struct error *error);
void doors_close(struct doors *doors);
/* A connection from the sandbox's owner; -1 if none waits, or if it was another user's. */
int door_accept(int listener);
pid_t door_visitors_session(int connection);
/* A blocking socket to the caller's own sandbox that listens under this id or name, or -1. */
int door_knock(const char *id_or_name);

/* The part of a command's result that the launcher knows, as the first field of CONTROL_ENDED. */
void door_pack_ending(const struct result *result, struct buffer *out);
void door_unpack_ending(struct slice packed, struct result *result);
