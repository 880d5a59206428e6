/* The files and listeners that the probe tries to reach. */
#pragma once

#include "base/error.h"
#include "base/memory.h"
#include "init/protocol.h"

struct bait {
    const char *folder;
    const char *arguments[PROBE_ARGUMENT_COUNT];
    int sockets[4];
};

bool bait_lay(struct bait *bait, struct arena *arena, struct error *error);
bool bait_has_datagram(const struct bait *bait);
void bait_remove(struct bait *bait);
