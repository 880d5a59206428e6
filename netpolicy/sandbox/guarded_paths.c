#include "netpolicy/sandbox/guarded_paths.h"

#include "base/file.h"

#define SANDBOX "the sandbox"

static void pack(const struct guarded_path *guarded, struct buffer *out) {
    buffer_append_format(out, "%c%s%c%s%c", guarded->may_be_read ? 'r' : '-', guarded->path, 0, guarded->what,
                         0);
}

bool guarded_paths_tell(int visitor, const struct plan *plan, const struct sandbox_spec *spec,
                        struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer text = {0};
    vector_each (guarded, &spec->guarded)
        pack(guarded, &text);
    vector_each (path, &plan->settings.lists[SETTING_HIDDEN])
        pack(&(struct guarded_path){path_absolute(&arena, NULL, *path), "the hidden paths"}, &text);
    AUTO_CLOSE int file = descriptor_holding(buffer_slice(&text));
    return (file >= 0 && control_send(visitor, &(struct control_message){CONTROL_DONE, {{0}}, {file}, 1})) ||
           fail(error, "cannot list the proxy's files: %m");
}

bool guarded_paths_ask(struct arena *arena, int door, guarded_path_vector *paths, struct error *error) {
    AUTO_BUFFER struct buffer storage = {0};
    AUTO_BUFFER struct buffer text = {0};
    struct control_message answer;
    if (!control_tell(door, SANDBOX, &(struct control_message){CONTROL_TAKE_GUARDED}, error) ||
        !control_hear(door, SANDBOX, &storage, &answer, error))
        return false;
    AUTO_CLOSE int file = answer.descriptor_count ? answer.descriptors[0] : -1;
    if (!descriptor_read_whole(file, &text))
        return fail(error, "cannot learn which files are the proxy's: %m");
    struct slice rest = {arena_copy(arena, buffer_slice(&text).data, buffer_length(&text)),
                         buffer_length(&text)};
    while (rest.length) {
        const char *marked = slice_take_until(&rest, 0).data;
        struct guarded_path guarded = {marked + 1, slice_take_until(&rest, 0).data, marked[0] == 'r'};
        vector_push(arena, paths, guarded);
    }
    return true;
}

void guarded_paths_add(struct arena *arena, guarded_path_vector *paths, const struct guarded_path *added) {
    vector_each (known, paths)
        if (known->may_be_read == added->may_be_read && strcmp(known->path, added->path) == 0)
            return;
    struct guarded_path kept = {arena_format(arena, "%s", added->path),
                                arena_format(arena, "%s", added->what), added->may_be_read};
    vector_push(arena, paths, kept);
}
