#include "netpolicy/gate/gate.h"

#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/gate/held.h"
#include "netpolicy/gate/locks.h"
#include "netpolicy/gate/settings.h"

#include <fcntl.h>

bool gate_open(struct gate *gate, const struct fact *source, int top, struct error *error) {
    unsigned mount = source->mount;
    vector_each (fact, &gate->facts) {
        if (fact->mount != mount || (fact->kind != FACT_GATED_GIT && fact->kind != FACT_GATED_SETTINGS))
            continue;
        struct gated_folder folder = {.descriptor = folder_open_below(
                                          top, path_below(source->path, fact->path), O_PATH | O_DIRECTORY, 0),
                                      .path = fact->path,
                                      .is_git = fact->kind == FACT_GATED_GIT,
                                      .is_whole_mount = strcmp(fact->path, source->path) == 0};
        if (folder.descriptor < 0)
            return fail(error, "cannot guard %s: %m", fact->path);
        vector_each (other, &gate->facts)
            if (other->mount == mount && path_below(fact->path, other->path) &&
                (other->kind == FACT_HIDDEN ||
                 (folder.is_git && (other->kind == FACT_HOOKS || other->kind == FACT_INCLUDED))))
                vector_push(&gate->arena, &folder.exceptions, *other);
        vector_each (other, &gate->facts)
            if (other->mount == mount && other->kind == FACT_AGENT_FOLDER && !folder.is_git)
                vector_push(&gate->arena, &folder.agent_folders, *other);
        vector_push(&gate->arena, &gate->folders, folder);
    }
    return true;
}

/* There is no room beside a whole mount. An agent reads only known names at the top of its folder, but lower
 * down it would take a skill from a folder of any name. */
static const char *held_in_mount(struct arena *arena, const struct gate_place *place) {
    vector_each (fact, &place->folder->agent_folders)
        if (!fact->text.length && strcmp(fact->path, place->folder->path) == 0)
            return arena_copy(arena, place->path, (size_t)(strchrnul(place->below + 1, '/') - place->path));
    return place->path;
}

/* Hooks are set aside as a folder, like an editor's settings. */
static const char *held_folder(struct arena *arena, const struct gate_place *place) {
    const char *hooks = arena_format(arena, "%.*s/hooks", (int)place->git_length, place->path);
    if (!place->folder->is_git)
        return place->folder->is_whole_mount ? held_in_mount(arena, place) : place->folder->path;
    return path_below(hooks, place->path) ? hooks : place->path;
}

static void hand_over(struct gate *gate, const struct draft *draft) {
    struct gate_place place;
    place_find(&place, gate, draft->folder, path_below(draft->folder->path, draft->path));
    if (place.is_lock || !draft->differs)
        return;
    if (place.role == ROLE_STATE && !draft->is_superseded)
        notices_add(&gate->notices, NOTICE_REFUSED, draft->path,
                    "the steps that run a command are `break` outside the sandbox");
    else if (role_is_held(place.role) && draft->file >= 0)
        gate->set_aside(held_folder(&gate->arena, &place), draft->path, draft->file, draft->mode);
    else if (role_is_held(place.role) && !draft->is_superseded)
        notices_add(&gate->notices, NOTICE_REFUSED, draft->path, "removed only in the sandbox's view");
}

void gate_finish(struct gate *gate) {
    list_each (link, &gate->drafts) {
        struct draft *draft = CONTAINER_OF(link, struct draft, link);
        hand_over(gate, draft);
        draft_withdraw(draft);
    }
    locks_remove_all(gate);
    settings_finish(gate);
    held_forget_all(gate);
    draft_release(&gate->index_view);
}

void gate_free(struct gate *gate) {
    vector_each (folder, &gate->folders)
        descriptor_close(&folder->descriptor);
    vector_each (claim, &gate->claims)
        descriptor_close(claim);
    table_free(&gate->seen_tips);
    table_free(&gate->own_paths);
    table_free(&gate->users_skips);
    table_free(&gate->drafts_by_path);
    table_free(&gate->locks_by_path);
    notices_free(&gate->notices);
    arena_free(&gate->arena);
}
