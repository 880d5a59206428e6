#include "netpolicy/guards/placeholders.h"

#include "base/file.h"
#include "base/folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define EXPLANATION "netpolicy keeps this place while a sandbox runs."

struct slice placeholder_text(const char *name) {
    return slice_ends_with(slice_of(name), SLICE(".json")) ? SLICE("{\"//\": \"" EXPLANATION "\"}\n")
                                                           : SLICE("# " EXPLANATION "\n");
}

placeholder_vector placeholders_hold(struct arena *arena, const fact_vector *facts, const struct fact *mount,
                                     int top) {
    placeholder_vector placeholders = {0};
    vector_each (fact, facts) {
        if (fact->kind != FACT_PLACEHOLDER || fact->mount != mount->mount)
            continue;
        const char *below = path_below(mount->path, fact->path);
        int held = folder_open_below(top, below, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
        flock(held, LOCK_SH | LOCK_NB);
        vector_push(arena, &placeholders,
                    ((struct placeholder){.below = below, .held = held, .is_ours = fact->number}));
    }
    return placeholders;
}

void placeholders_remove(const placeholder_vector *placeholders, int top) {
    for (size_t i = placeholders->count; i--;) {
        const struct placeholder *placeholder = &placeholders->items[i];
        const char *name = strrchr(placeholder->below, '/') + 1;
        AUTO_FREE char *above =
            memory_format("%.*s", (int)(name - 1 - placeholder->below), placeholder->below);
        AUTO_CLOSE int parent = folder_open_below(top, above, O_PATH | O_DIRECTORY, 0);
        AUTO_CLOSE int held = placeholder->held;
        if (placeholder->is_ours && flock(held, LOCK_EX | LOCK_NB) == 0)
            unlinkat(parent, name,
                     folder_file_equals(parent, name, placeholder_text(name)) ? 0 : AT_REMOVEDIR);
    }
}
