/* Brings the launcher's socket into a gVisor guest that has a terminal. gVisor gives such a guest's init no
 * other descriptor, so a second process, from `runsc exec`, gets the socket and hands it over. The guest's
 * init holds the meeting place from before its first command, so nothing else can be there. */
#pragma once

#include "base/error.h"

#define COURIER_FLAG "--courier"

/* In the init around gVisor, once runsc has been started. It does not wait. */
bool courier_send(struct error *error);
bool courier_is_on_its_way(void);
/* The courier itself. Returns its exit status. */
int courier_run(void);
/* In the guest's init. Returns the launcher's socket, or -1. */
int courier_await(struct error *error);
