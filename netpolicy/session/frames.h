/* The dialect of `netpolicy session`, which docs/reference/session.md describes. */
#pragma once

#include "netpolicy/session/session.h"

/* The session's context. It starts zeroed. */
struct frames {
    char input_id[24]; /* the command that the awaited bytes are for */
    bool has_failed;
};

extern const struct dialect frames_dialect;
