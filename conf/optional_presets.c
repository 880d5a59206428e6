#include "conf/optional_presets.h"

#include "conf/presets/expand.h"
#include "conf/presets/file.h"

static bool add_if_absent(struct loader *loader, const char *name) {
    struct node node = {
        .kind = NODE_TEXT, .place = {arena_format(loader->arena, "the preset %s", name)}, .text = name};
    struct preset *preset = NULL;
    if (!preset_find(loader, &node, &preset))
        return false;
    if (preset->keys.count)
        return reject(loader, &node, "it takes a key, so it must be asked for");
    return preset->used_in == loader->profile ||
           preset_add(loader, &(struct written_rule){.rule = {.place = node.place}, .preset = &node});
}

/* After a failure the sandbox gets none of the tool's settings, which may be incomplete. */
static void try_to_add(struct loader *loader, const char *name) {
    struct profile *profile = loader->profile;
    struct sandbox_settings settings = profile->preset_sandbox;
    size_t file_count = profile->files.count;
    size_t problem_count = loader->problems.count;
    if (keep_going(loader, add_if_absent(loader, name)))
        return;
    profile->preset_sandbox = settings;
    profile->files.count = file_count;
    if (loader->problems.count > problem_count) {
        const char *subject = arena_format(&loader->scratch, "the preset %s", name);
        struct slice cause = slice_of(loader->problems.items[problem_count].text);
        slice_take_prefix(&cause, slice_of(arena_format(&loader->scratch, "%s: ", subject)));
        loader_add_note(loader, subject,
                        arena_format(&loader->scratch, "could not be added: %s", cause.data));
    }
    loader->problems.count = problem_count;
}

void optional_presets_add(struct loader *loader) {
    struct policy_layer own = loader->layer;
    loader->layer = (struct policy_layer){.kind = LAYER_AGENT, .use = USE_IF_ABLE};
    vector_each (name, &loader->source->optional_presets)
        try_to_add(loader, *name);
    loader->layer = own;
}
