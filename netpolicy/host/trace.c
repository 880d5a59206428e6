#include "netpolicy/host/trace.h"

#include "base/file.h"

#include <limits.h>
#include <unistd.h>

enum {
    LINK_LIMIT = 40
};

static void follow(struct arena *arena, struct trace *trace, struct slice path) {
    if (path.length && path.data[0] == '/')
        trace->end = "/";
    for (struct slice name; (name = slice_take_word(&path, "/")).length;) {
        if (slice_equals(name, SLICE(".")))
            continue;
        if (slice_equals(name, SLICE(".."))) {
            vector_push(arena, &trace->left, trace->end);
            trace->end = path_parent(arena, trace->end);
            continue;
        }
        vector_push(arena, &trace->searched, trace->end);
        const char *next = path_absolute(arena, trace->end, arena_copy(arena, name.data, name.length));
        char link[PATH_MAX];
        ssize_t length = readlink(next, link, sizeof link);
        if (length > 0 && trace->links.count < LINK_LIMIT) {
            vector_push(arena, &trace->links, next);
            follow(arena, trace, (struct slice){link, (size_t)length});
        } else {
            trace->end = next;
        }
    }
}

struct trace trace_path(struct arena *arena, const char *absolute) {
    struct trace trace = {.end = "/"};
    follow(arena, &trace, slice_of(absolute));
    return trace;
}
