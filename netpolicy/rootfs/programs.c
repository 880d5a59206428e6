#include "netpolicy/rootfs/programs.h"

#include "base/file.h"
#include "conf/model/locations.h"
#include "netpolicy/host/trace.h"
#include "netpolicy/mounts/places.h"
#include "netpolicy/rootfs/everyday.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    CHAIN_LIMIT = 8,
    FIRST_LINE_LIMIT = 256, /* the kernel's */
};

static bool read_header(int file, ElfW(Ehdr) * header) {
    return pread(file, header, sizeof *header, 0) == sizeof *header &&
           memcmp(header->e_ident, ELFMAG, SELFMAG) == 0;
}

bool program_is_compiled(const char *path) {
    AUTO_CLOSE int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ElfW(Ehdr) header;
    return read_header(file, &header);
}

const char *program_loader(struct arena *arena, const char *path) {
    AUTO_CLOSE int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ElfW(Ehdr) header;
    ElfW(Phdr) segment;
    char loader[PATH_MAX] = {0};
    if (!read_header(file, &header))
        return NULL;
    for (size_t i = 0; i < header.e_phnum; i++)
        if (pread(file, &segment, sizeof segment, (off_t)(header.e_phoff + i * sizeof segment)) ==
                sizeof segment &&
            segment.p_type == PT_INTERP &&
            pread(file, loader, sizeof loader - 1, (off_t)segment.p_offset) > 0)
            return arena_format(arena, "%s", loader);
    return NULL;
}

struct interpreter program_interpreter(struct arena *arena, const char *path) {
    AUTO_CLOSE int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char start[FIRST_LINE_LIMIT];
    ssize_t count = read(file, start, sizeof start);
    struct slice line = slice_take_until(&(struct slice){start, count > 0 ? (size_t)count : 0}, '\n');
    struct slice word = slice_take_prefix(&line, SLICE("#!")) ? slice_take_word(&line, " \t\r") : SLICE("");
    struct interpreter found = {.path = word.length ? arena_copy(arena, word.data, word.length) : NULL};
    if (slice_ends_with(word, SLICE("/env")))
        while (!found.name && (word = slice_take_word(&line, " \t\r")).length)
            if (word.data[0] != '-' && !slice_has(word, '='))
                found.name = arena_copy(arena, word.data, word.length);
    return found;
}

const char *program_missing_part(struct arena *arena, const char *path) {
    for (size_t i = 0; i < CHAIN_LIMIT && path && path[0] == '/'; i++) {
        if (access(path, F_OK) < 0)
            return trace_path(arena, path).end;
        const char *interpreter = program_interpreter(arena, path).path;
        path = interpreter ? interpreter : program_loader(arena, path);
    }
    return NULL;
}

/* The next file that is needed to start `path`: a link's target, or a script's interpreter. */
static const char *next_in_chain(struct arena *arena, const char *path) {
    AUTO_FREE char *resolved = realpath(path, NULL);
    if (resolved && strcmp(resolved, path) != 0)
        return arena_format(arena, "%s", resolved);
    struct interpreter interpreter = program_interpreter(arena, path);
    return interpreter.name ? program_find(arena, interpreter.name, getenv("PATH")) : interpreter.path;
}

/* An installation keeps its libraries beside its `bin`, so the folder above is chosen, unless that is / or a
 * home folder or ~/.local, which hold much else. */
const char *program_installation(struct arena *arena, const char *program) {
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

const char *program_rustup_home(struct arena *arena) {
    const char *named = getenv("RUSTUP_HOME");
    const char *home = location_home(arena);
    if (named && named[0])
        return path_absolute(arena, NULL, named);
    return home ? path_absolute(arena, home, ".rustup") : NULL;
}

void program_append_mount(struct buffer *flags, const char *folder) {
    buffer_append(flags, SLICE(" --ro "));
    buffer_append_shell_word(flags, slice_of(folder));
}

const char *programs_advise(struct arena *arena, const struct mounts *mounts, const char *name) {
    if (everyday_has(name) && program_find(arena, name, "/usr/bin:/bin"))
        return NULL;
    AUTO_BUFFER struct buffer flags = {0};
    const char *advised = NULL;
    const char *path = program_find(arena, name, getenv("PATH"));
    for (size_t i = 0; path && i < CHAIN_LIMIT; i++, path = next_in_chain(arena, path)) {
        path = path_tidy(arena, path, true);
        if (place_inside(arena, mounts, path) || (advised && path_below(advised, path)))
            continue;
        advised = program_installation(arena, path);
        program_append_mount(&flags, advised);
    }
    if (!advised)
        return NULL;
    return arena_format(arena, "%s needs a folder that is not mounted; add%s", name, buffer_string(&flags));
}
