/* How much of the disk one step of fetching, unpacking or saving an image may take. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct room {
    uint64_t size_limit;
    uint64_t free_bytes; /* what the disk has beyond its reserve */
    uint64_t free_files;
    uint64_t bytes; /* taken so far */
    uint64_t files;
};

bool room_measure(const char *folder, struct room *room, struct error *error);
/* Fails if more is taken than the limits allow or the disk can spare. */
bool room_check(const struct room *room, struct error *error);
/* Takes one call from a listener of FILTER_METER, and lets it go on only if there is room for what it writes.
 * So no byte is written past the limit, however well it was compressed. */
bool room_meter_call(struct room *room, int listener, struct error *error);
/* Sets what is taken to what is in a folder now. */
void room_count(struct room *room, int parent, const char *name);
