/* The tools that a model can call. Each is one command in the sandbox, and no argument reaches anything but
 * that command's words, folder, time-out and input. */
#pragma once

#include "netpolicy/mcp/excerpt.h"
#include "netpolicy/session/call.h"

struct tool_answer {
    struct buffer text;
    struct buffer notes; /* ours, in whole lines; they follow the text */
    const char *picture_type;
    struct slice picture; /* in place of the text, if there is a type */
    bool is_error;
};

/* One use of a tool. It lives in the call's arena. */
struct tool_use {
    const struct tool *tool;
    uint64_t input_size;
    struct excerpt excerpt;
};

struct tool {
    const char *name;
    const char *title;
    const char *description;
    const char *properties; /* members of a JSON Schema's object */
    const char *required;   /* items of its array */
    bool is_read_only;
    bool is_idempotent;
    bool reaches_network;
    bool (*prepare)(struct tool_use *use, struct call *call, struct slice arguments, struct error *error);
    void (*answer)(const struct tool_use *use, const struct call *call, struct tool_answer *answer);
};

/* NULL if there is none of that name. */
const struct tool *tools_find(const char *name);
void tools_describe(struct json_writer *json);
/* Takes the output that has come, for a tool that keeps only a part of it. */
void tools_follow(struct tool_use *use, struct call *call);
/* Once the call has been collected. The caller frees the answer's buffers, and then the excerpt's. */
void tools_answer(struct tool_use *use, const struct call *call, struct tool_answer *answer);
