#include "netpolicy/guards/placeholders.h"

#include "base/file.h"
#include "base/folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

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
                     folder_file_equals(parent, name, SLICE(PLACEHOLDER_TEXT)) ? 0 : AT_REMOVEDIR);
    }
}
