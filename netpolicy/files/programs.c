#include "netpolicy/files/programs.h"

#include "base/file.h"
#include "conf/locations.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

enum {
    CHAIN_LIMIT = 8
};

const char *program_loader(struct arena *arena, const char *path) {
    AUTO_CLOSE int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ElfW(Ehdr) header;
    ElfW(Phdr) segment;
    char loader[PATH_MAX] = {0};
    if (pread(file, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    for (size_t i = 0; i < header.e_phnum; i++)
        if (pread(file, &segment, sizeof segment, (off_t)(header.e_phoff + i * sizeof segment)) ==
                sizeof segment &&
            segment.p_type == PT_INTERP &&
            pread(file, loader, sizeof loader - 1, (off_t)segment.p_offset) > 0)
            return arena_format(arena, "%s", loader);
    return NULL;
}

/* Where the sandbox sees a path of the host. */
static const char *place_inside(const struct plan *plan, const mount_vector *mounts, const char *path) {
    const char *place = NULL;
    vector_each (mount, mounts) {
        const char *rest = path_below(mount->kind == MOUNT_LINK ? mount->target : mount->source, path);
        if (!rest && mount->given_path)
            rest = path_below(mount->given_path, path);
        place = rest ? arena_format(plan->arena, "%s%s", mount->target, rest) : place;
    }
    return place;
}

const char *programs_search_path(const struct plan *plan) {
    const char *mounted = "";
    for (struct slice rest = slice_of(getenv("PATH")), folder;
         (folder = slice_take_word(&rest, ":")).length;) {
        const char *place =
            folder.data[0] == '/'
                ? place_inside(plan, &plan->user_mounts, arena_copy(plan->arena, folder.data, folder.length))
                : NULL;
        if (place && !strchr(place, ':'))
            mounted = arena_format(plan->arena, "%s%s:", mounted, place);
    }
    return arena_format(plan->arena, "%s" SYSTEM_PATH, mounted);
}

/* What starting this leads to: a link's target, or a script's interpreter. */
static const char *next_in_chain(struct arena *arena, const char *path) {
    AUTO_FREE char *resolved = realpath(path, NULL);
    if (resolved && strcmp(resolved, path) != 0)
        return arena_format(arena, "%s", resolved);
    char start[256];
    AUTO_CLOSE int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t count = read(file, start, sizeof start);
    struct slice line = slice_take_until(&(struct slice){start, count > 0 ? (size_t)count : 0}, '\n');
    if (!slice_take_prefix(&line, SLICE("#!")))
        return NULL;
    struct slice name = slice_take_word(&line, " \t\r");
    if (slice_ends_with(name, SLICE("/env")))
        name = slice_take_word(&line, " \t\r");
    return program_find(arena, arena_copy(arena, name.data, name.length), getenv("PATH"));
}

/* An installation keeps its libraries beside its `bin`. */
static const char *installation_of(struct arena *arena, const char *program) {
    const char *folder = path_parent(arena, program);
    const char *above = path_parent(arena, folder);
    const char *home = location_home(arena);
    bool is_shared = strcmp(above, "/") == 0 || (home && path_below(above, home)) ||
                     slice_ends_with(slice_of(above), SLICE("/.local"));
    return !is_shared && (slice_ends_with(slice_of(folder), SLICE("/bin")) ||
                          slice_ends_with(slice_of(folder), SLICE("/shims")))
               ? above
               : folder;
}

const char *programs_advise(const struct plan *plan) {
    const char *name = plan->command[0];
    if (!strchr(name, '/') && program_find(plan->arena, name, SYSTEM_PATH))
        return NULL;
    AUTO_BUFFER struct buffer flags = {0};
    const char *advised = NULL;
    const char *path = program_find(plan->arena, name, getenv("PATH"));
    for (size_t i = 0; path && i < CHAIN_LIMIT; i++, path = next_in_chain(plan->arena, path)) {
        path = path_tidy(plan->arena, path, true);
        if (place_inside(plan, &plan->system_mounts, path) || place_inside(plan, &plan->user_mounts, path) ||
            (advised && path_below(advised, path)))
            continue;
        buffer_append(&flags, SLICE(" --ro "));
        buffer_append_shell_word(&flags, slice_of(advised = installation_of(plan->arena, path)));
    }
    return advised ? arena_format(plan->arena, "%s needs a folder that is not mounted; add%s", name,
                                  buffer_string(&flags))
                   : NULL;
}
