#include "proxy/keeper/secrets/local/command_files.h"

#include "base/file.h"
#include "base/folder.h"
#include "conf/model/locations.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    INTERPRETER_LIMIT = 5, /* the longest chain of #! lines that the kernel follows */
    FIRST_LINE_SIZE = 256, /* as much of a #! line as the kernel reads */
};

struct visitor {
    command_file_visitor *visit;
    void *context;
    struct arena arena;
};

/* Returns the path in the program's #! line, or NULL if it is not a script. */
static const char *interpreter_of(struct arena *arena, const char *folder, const char *program) {
    char start[FIRST_LINE_SIZE];
    AUTO_CLOSE int file = open(program, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    ssize_t count = pread(file, start, sizeof start, 0);
    struct slice line = slice_take_until(&(struct slice){start, count > 0 ? (size_t)count : 0}, '\n');
    struct slice name = slice_take_prefix(&line, SLICE("#!")) ? slice_take_word(&line, " \t") : SLICE("");
    return name.length ? path_absolute(arena, folder, arena_copy(arena, name.data, name.length)) : NULL;
}

static void visit_command(struct visitor *visitor, const string_vector *words, const char *folder,
                          const char *what) {
    struct arena *arena = &visitor->arena;
    const char *name = words->items[0];
    const char *program = strchr(name, '/') ? name : program_find(arena, name, location_trusted_path(arena));
    for (size_t i = 0; program && i <= INTERPRETER_LIMIT; i++) {
        visitor->visit(visitor->context, program, what);
        program = interpreter_of(arena, folder, program);
    }
    /* An argument may name a script, or a folder of them, or one that is yet to be made. */
    for (const char *const *word = words->items + 1; *word; word++) {
        const char *path = path_absolute(arena, folder, *word);
        struct stat status = {0};
        stat(path, &status);
        if (S_ISREG(status.st_mode) || (strchr(*word, '/') && strlen(path) < PATH_MAX))
            visitor->visit(visitor->context,
                           S_ISDIR(status.st_mode) ? arena_format(arena, "%s/*", path) : path, what);
    }
}

/* A link on PATH may lead into a folder that a sandbox can write. /usr/bin and /usr/sbin are skipped, since
 * they have hundreds of links and none into a project. */
static void visit_links(struct visitor *visitor, const char *folder, const char *what) {
    AUTO_FREE char *resolved = realpath(folder, NULL);
    if (!resolved || strcmp(resolved, "/usr/bin") == 0 || strcmp(resolved, "/usr/sbin") == 0)
        return;
    AUTO_CLOSE int descriptor = folder_open(AT_FDCWD, resolved);
    entry_vector entries = folder_list(&visitor->arena, descriptor);
    vector_each (entry, &entries)
        if (entry->type == DT_LNK || entry->type == DT_UNKNOWN)
            visitor->visit(visitor->context, path_absolute(&visitor->arena, resolved, entry->name), what);
}

/* Every folder on PATH counts, since the command may run any other program by name. */
static void visit_search_path(struct visitor *visitor, const char *command) {
    const char *what = arena_format(&visitor->arena, "what %s finds on PATH", command);
    const string_vector *folders = location_path_folders();
    vector_each (folder, folders) {
        visitor->visit(visitor->context, *folder, what);
        visit_links(visitor, *folder, what);
    }
}

void command_files_visit(const struct policy *policy, command_file_visitor *visit, void *context) {
    struct visitor visitor = {visit, context};
    const char *last = NULL;
    if (policy->approvals.command.count)
        visit_command(&visitor, &policy->approvals.command, policy->approvals.folder,
                      last = "the command of `approvals`");
    vector_each (secret, &policy->secrets)
        if ((*secret)->kind == SECRET_COMMAND)
            visit_command(
                &visitor, &(*secret)->command, (*secret)->folder,
                last = arena_format(&visitor.arena, "the command of the secret '%s'", (*secret)->name));
    if (last)
        visit_search_path(&visitor, last);
    arena_free(&visitor.arena);
}
