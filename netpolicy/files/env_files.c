#include "netpolicy/files/env_files.h"

#include "base/capture.h"
#include "base/file.h"
#include "base/system.h"
#include "base/table.h"
#include "netpolicy/git/index.h"
#include "netpolicy/git/layout.h"

#include <fcntl.h>

enum {
    PATIENCE_MS = 5 * SECONDS
};

struct search {
    struct arena *arena;
    struct table by_path;
    string_vector arguments;
    VECTOR(struct candidate {
        struct env_file *file;
        char object[65];
    })
    candidates;
};

static void note_entry(const struct index_entry *entry, void *context) {
    struct search *search = context;
    struct candidate candidate = {table_get(&search->by_path, NULL, entry->path)};
    struct stat status;
    if (!candidate.file || lstat(candidate.file->path, &status) < 0 || !S_ISREG(status.st_mode))
        return;
    hex_encode(candidate.object, entry->object.data, entry->object.length);
    vector_push(search->arena, &search->candidates, candidate);
    vector_push(search->arena, &search->arguments, candidate.file->path);
}

void env_files_find_committed(struct arena *arena, env_file_vector *files) {
    /* Outside the checkout, so that none of its settings count. */
    static const char *const command[] = {"/usr/bin/git", "--git-dir=/dev/null", "hash-object",
                                          "--no-filters", "--"};
    struct search search = {arena};
    for (size_t i = 0; i < COUNT_OF(command); i++)
        vector_push(arena, &search.arguments, command[i]);
    AUTO_TABLE struct table seen = {0};
    vector_each (first, files) {
        const struct checkout *checkout = first->checkout;
        if (!checkout || !checkout->index || table_get(&seen, checkout, SLICE("")))
            continue;
        table_put(&seen, checkout, SLICE(""), first);
        for (struct env_file *file = first;
             file < files->items + files->count && path_below(checkout->path, file->path); file++)
            if (file->checkout == checkout)
                table_put(&search.by_path, NULL, slice_of(path_below(checkout->path, file->path) + 1), file);
        AUTO_BUFFER struct buffer index = {0};
        if (folder_read_file(AT_FDCWD, checkout->index, GIT_INDEX_SIZE_LIMIT, &index))
            git_index_read(buffer_slice(&index), checkout->hash_size, note_entry, &search);
        table_free(&search.by_path);
    }
    vector_push(arena, &search.arguments, NULL);

    AUTO_BUFFER struct buffer output = {0};
    struct capture git;
    struct error ignored; /* they then all look empty */
    if (!search.candidates.count || !capture_start(&git, search.arguments.items, "/", &ignored) ||
        !capture_finish(&git, PATIENCE_MS, SIZE_MAX, &output, &ignored))
        return;
    struct slice lines = buffer_slice(&output);
    vector_each (candidate, &search.candidates)
        candidate->file->is_committed =
            slice_equals(slice_take_until(&lines, '\n'), slice_of(candidate->object));
}
