#include "conf/model/command_line.h"

#include "base/capture.h"
#include "base/file.h"
#include "base/system.h"
#include "conf/model/locations.h"

enum {
    DEFAULT_TIMEOUT_MS = 20 * SECONDS,
    OUTPUT_LIMIT = 64 * 1024,
};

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

bool command_line_run(const string_vector *command, const char *folder, uint64_t timeout_ms,
                      struct buffer *output, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    const char *const *words = command_line_prepare(&arena, command, error);
    struct capture run;
    if (!words || !capture_start(&run, words, folder, error))
        return false;
    run.name = command->items[0];
    return capture_finish(&run, timeout_ms ? timeout_ms : DEFAULT_TIMEOUT_MS, OUTPUT_LIMIT, output, error);
}
