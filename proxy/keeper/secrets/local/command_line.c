#include "proxy/keeper/secrets/local/command_line.h"

#include "base/file.h"
#include "conf/model/locations.h"

const char *const *command_line_prepare(struct arena *arena, const string_vector *command,
                                        struct error *error) {
    const char *program = program_find(arena, command->items[0], location_trusted_path(arena));
    if (!program || strchr(program, '=')) {
        error_set(error, "there is no program %s%s", command->items[0],
                  strchr(command->items[0], '/') ? "" : " on PATH, outside the working directory");
        return NULL;
    }
    string_vector words = {0};
    vector_push(arena, &words, "/usr/bin/env");
    vector_push(arena, &words, arena_format(arena, "PATH=%s", location_trusted_path(arena)));
    vector_each (word, command)
        vector_push(arena, &words, word == command->items ? program : *word);
    return words.items;
}
