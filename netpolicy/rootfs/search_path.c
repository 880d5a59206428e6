#include "netpolicy/rootfs/search_path.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/table.h"
#include "init/protocol.h"
#include "netpolicy/mounts/places.h"
#include "netpolicy/rootfs/everyday.h"
#include "netpolicy/rootfs/programs.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define STUBS "/.unmounted"

enum {
    LARGE_FOLDER = 256 /* entries */
};

static bool path_lists(const char *search_path, const char *folder) {
    for (struct slice rest = slice_of(search_path); rest.length;)
        if (slice_equals(slice_take_until(&rest, ':'), slice_of(folder)))
            return true;
    return false;
}

static void add_callers_folder(struct search_path *search, struct slice name) {
    const char *path = path_absolute(search->arena, NULL, arena_copy(search->arena, name.data, name.length));
    const char *tidy = path_tidy(search->arena, path, false);
    const char *place = tidy ? place_inside(search->arena, search->mounts, tidy) : NULL;
    AUTO_FREE char *resolved = place ? NULL : realpath(path, NULL);
    place = resolved ? place_inside(search->arena, search->mounts, resolved) : place;
    if (!place && resolved && place_holds_tools(search->mounts, resolved))
        place = arena_format(search->arena, "%s", resolved);
    vector_each (folder, &search->folders)
        if (place && folder->place && strcmp(folder->place, place) == 0)
            return;
    vector_push(search->arena, &search->folders,
                ((struct path_folder){.path = tidy ? tidy : path,
                                      .place = place && !strchr(place, ':') ? place : NULL}));
}

static void add_callers_folders(struct search_path *search) {
    for (struct slice rest = slice_of(getenv("PATH")), name; (name = slice_take_word(&rest, ":")).length;)
        add_callers_folder(search, name);
    for (struct slice rest = SLICE(SYSTEM_PATH); rest.length;)
        add_callers_folder(search, slice_take_until(&rest, ':'));
}

static void add_given_folders(struct search_path *search, const char *given) {
    for (struct slice rest = slice_of(arena_format(search->arena, "%s:", given)); rest.length;) {
        struct slice name = slice_take_until(&rest, ':');
        const char *place = arena_copy(search->arena, name.data, name.length);
        const char *absolute = path_absolute(search->arena, search->working_directory, place);
        absolute = path_tidy(search->arena, absolute, true);
        const char *path = place_outside(search->arena, search->mounts, absolute);
        if (!path && place_holds_tools(search->mounts, absolute))
            path = absolute;
        vector_push(search->arena, &search->folders, ((struct path_folder){.path = path, .place = place}));
    }
}

static bool has_program(const struct path_folder *folder, const char *name) {
    AUTO_FREE char *path = memory_format("%s/%s", folder->path, name);
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && (status.st_mode & 0111);
}

typedef VECTOR(const struct path_folder *) path_folder_vector;

/* Lists the folders after this one. Each costs a look-up for every program, so missing folders and second
 * names such as /bin are left out. */
static path_folder_vector list_later(struct arena *arena, const struct search_path *search,
                                     const struct path_folder *folder) {
    path_folder_vector later = {0};
    VECTOR(struct stat) seen = {0};
    vector_each (other, &search->folders) {
        struct stat status;
        bool is_new = other > folder && other->path && other->place && stat(other->path, &status) == 0;
        vector_each (earlier, &seen)
            is_new = is_new && !file_is_same(earlier, &status);
        if (is_new) {
            vector_push(arena, &seen, status);
            vector_push(arena, &later, other);
        }
    }
    return later;
}

/* For a folder as large as conda's, it is quicker to read the later ones than to look each name up in them.
 */
static entry_vector keep_repeated(struct arena *arena, const entry_vector *entries,
                                  const path_folder_vector *later) {
    AUTO_TABLE struct table unmatched = {0};
    entry_vector repeated = {0};
    vector_each (entry, entries)
        table_add(&unmatched, NULL, slice_of(entry->name), entry);
    vector_each (folder, later) {
        entry_vector others = {0};
        if (!folder_read_path(arena, (*folder)->path, &others)) /* it may still be searchable */
            return *entries;
        vector_each (other, &others)
            if (table_get(&unmatched, NULL, slice_of(other->name))) {
                table_remove(&unmatched, NULL, slice_of(other->name));
                vector_push(arena, &repeated, *other);
            }
    }
    return repeated;
}

static void find_namesakes(struct search_path *search, struct path_folder *folder) {
    AUTO_ARENA struct arena arena = {0};
    entry_vector entries = {0};
    folder_read_path(&arena, folder->path, &entries); /* a PATH often names folders that do not exist */
    if (!entries.count)
        return;
    path_folder_vector later = list_later(&arena, search, folder);
    if (entries.count > LARGE_FOLDER)
        entries = keep_repeated(&arena, &entries, &later);
    vector_each (entry, &entries) {
        size_t next = everyday_has(entry->name) ? later.count : 0;
        while (next < later.count && !has_program(later.items[next], entry->name))
            next++;
        if (next < later.count && has_program(folder, entry->name))
            vector_push(search->arena, &folder->namesakes,
                        ((struct namesake){.name = arena_format(search->arena, "%s", entry->name),
                                           .next_place = later.items[next]->place}));
    }
}

static void join_folders(struct search_path *search) {
    AUTO_BUFFER struct buffer joined = {0};
    vector_each (folder, &search->folders) {
        if (folder->place)
            buffer_append_format(&joined, ":%s", folder->place);
        if (folder->stubs)
            buffer_append_format(&joined, ":%s", folder->stubs);
    }
    search->text = arena_format(search->arena, "%s", buffer_string(&joined) + 1);
}

void search_path_plan(struct search_path *search, const char *given) {
    if (given)
        add_given_folders(search, given);
    else
        add_callers_folders(search);
    vector_each (folder, &search->folders)
        if (folder->path && !path_lists(DISTRIBUTION_PATH, folder->path))
            find_namesakes(search, folder);
    join_folders(search);
}

/* Returns why the program cannot start in the sandbox, or NULL if it can. */
static const char *complain(const struct search_path *search, const struct path_folder *folder,
                            const struct namesake *namesake) {
    struct arena *arena = search->arena;
    const char *program = path_absolute(arena, folder->path, namesake->name);
    const char *missing = program;
    if (folder->place)
        missing = program_missing_part(
            arena, path_absolute(arena, path_absolute(arena, search->working_directory, folder->place),
                                 namesake->name));
    if (!missing)
        return NULL;
    AUTO_BUFFER struct buffer text = {0};
    buffer_append_format(&text, "your %s is %s", namesake->name, program);
    if (strcmp(missing, program) != 0)
        buffer_append_format(&text, ", and needs %s", missing);
    buffer_append(&text, SLICE(", which is not mounted; add"));
    program_append_mount(&text, program_installation(arena, missing));
    return arena_format(arena, "%s, or run %s/%s", buffer_string(&text), namesake->next_place,
                        namesake->name);
}

static bool make_stub(const char *path, const char *complaint, struct error *error) {
    AUTO_BUFFER struct buffer script = {0};
    buffer_append(&script, SLICE("#!/bin/sh\nprintf 'netpolicy: %s\\n' "));
    buffer_append_shell_word(&script, slice_of(complaint));
    buffer_append_format(&script, " >&2\nexit %d\n", EXIT_NOT_FOUND);
    return file_write(path, 0755, buffer_slice(&script), error);
}

bool search_path_make_stubs(struct search_path *search, struct error *error) {
    vector_each (folder, &search->folders)
        vector_each (namesake, &folder->namesakes) {
            namesake->complaint = complain(search, folder, namesake);
            if (!namesake->complaint)
                continue;
            if (!folder->stubs) {
                folder->stubs = arena_format(search->arena, STUBS "/%td", folder - search->folders.items);
                if (!folder_make(folder->stubs, 0755, error))
                    return false;
            }
            if (!make_stub(path_absolute(search->arena, folder->stubs, namesake->name), namesake->complaint,
                           error))
                return false;
        }
    join_folders(search);
    return true;
}

const char *search_path_complaint(const struct search_path *search, const char *path) {
    vector_each (folder, &search->folders) {
        const char *rest = folder->stubs ? path_below(folder->stubs, path) : NULL;
        vector_each (namesake, &folder->namesakes)
            if (rest && rest[0] && strcmp(rest + 1, namesake->name) == 0)
                return namesake->complaint;
    }
    return NULL;
}
