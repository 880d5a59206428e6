/* Making, removing and renaming behind the gate, and changing a file's mode and times. */
#pragma once

#include "netpolicy/gate/place.h"

int gate_make_folder(const struct gate_place *place, mode_t mode);
int gate_make_link(const struct gate_place *place, const char *target);
int gate_remove_folder(const struct gate_place *place);
int gate_remove(const struct gate_place *place);
int gate_rename(const struct gate_place *from, const struct gate_place *to, bool may_replace);
int gate_set_mode(const struct gate_place *place, mode_t mode);
int gate_set_times(const struct gate_place *place, const struct timespec times[2]);
