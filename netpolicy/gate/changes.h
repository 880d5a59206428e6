/* Making, removing and renaming behind the gate, and changing a file's mode and times. */
#pragma once

#include "netpolicy/gate/place.h"

int gate_make_folder(const struct place *place, mode_t mode);
int gate_make_link(const struct place *place, const char *target);
int gate_remove_folder(const struct place *place);
int gate_remove(const struct place *place);
int gate_rename(const struct place *from, const struct place *to, bool may_replace);
int gate_set_mode(const struct place *place, mode_t mode);
int gate_set_times(const struct place *place, const struct timespec times[2]);
