#include "netpolicy/rootfs/generated_files.h"

void generated_files_add(struct arena *arena, generated_file_vector *files, const char *path,
                         struct slice text) {
    vector_each (file, files)
        if (strcmp(file->path, path) == 0) {
            file->text = arena_format(arena, "%s%.*s", file->text, SLICE_ARGS(text));
            return;
        }
    vector_push(arena, files, ((struct generated_file){path, arena_format(arena, "%.*s", SLICE_ARGS(text))}));
}
