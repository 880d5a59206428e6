#include "conf/presets/key_origin.h"

#include "conf/presets/key_search.h"

#include <assert.h>
#include <stdlib.h>

static const struct preset *load(struct loader *loader, const struct preset_file *file) {
    struct preset *preset = NULL;
    bool is_read = file && preset_load(loader, file, &preset);
    assert(is_read); /* the files are built in, and the tests load each */
    return preset;
}

struct key_origin preset_key_origin(struct arena *arena, const struct policy_source *source, const char *name,
                                    bool runs_commands) {
    struct loader loader = {.arena = arena, .error = &(struct error){""}};
    const struct preset *preset = load(&loader, preset_file_find(slice_of(name)));
    struct found_key found = key_search(arena, preset, &source->env_files, runs_commands);
    struct key_origin origin = {found.problem ? NULL : found.where,
                                found.place == KEY_IN_VARIABLE ? NULL : found.problem,
                                key_ways(arena, preset)};
    loader_free(&loader);
    return origin;
}

/* It reads the presets' `variables: [...]` as text, since parsing them all would slow each launch by 2 ms. */
bool presets_could_use(struct slice env_file) {
    static const char list[] = "variables: [";
    char name[128];
    for (size_t i = 0; i < preset_file_count; i++)
        for (const char *at = preset_files[i].text; (at = strstr(at, list));) {
            at += strlen(list);
            struct slice names = {at, strcspn(at, "]")};
            for (struct slice word; (word = slice_take_word(&names, ", ")).length;)
                if (slice_to_string(word, name, sizeof name) && !slice_of(getenv(name)).length &&
                    memmem(env_file.data, env_file.length, word.data, word.length))
                    return true;
        }
    return false;
}
