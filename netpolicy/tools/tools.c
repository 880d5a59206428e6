#include "netpolicy/tools/tools.h"

#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/rootfs/everyday.h"
#include "netpolicy/rootfs/programs.h"
#include "netpolicy/rootfs/search_path.h"
#include "netpolicy/tools/installations.h"
#include "netpolicy/tools/managers.h"
#include "netpolicy/tools/private_files.h"
#include "netpolicy/tools/python.h"

#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    CHAIN_LIMIT = 8
};

/* Who chose a program decides how much may be mounted for it. */
enum chooser {
    CHOSEN_BY_CHECKOUT, /* only a Python */
    CHOSEN_BY_PATH,     /* anything but a personal script */
    CHOSEN_AS_COMMAND,
};

struct search {
    struct toolbox box;
    const char *path; /* the value of PATH */
};

static bool add_program(struct search *search, const char *path, enum chooser chooser, unsigned depth);

/* Returns false if the program could not start in the sandbox. */
static bool add_interpreter(struct search *search, const char *program, enum chooser chooser,
                            unsigned depth) {
    struct toolbox *box = &search->box;
    struct interpreter interpreter = program_interpreter(box->arena, program);
    const char *needed = interpreter.path ? interpreter.path : program_loader(box->arena, program);
    if (!needed)
        return true;
    if (chooser != CHOSEN_BY_CHECKOUT && toolbox_distrusts(box, program))
        chooser = CHOSEN_BY_CHECKOUT;
    /* A loader is of no use without its libraries, so it must be in an installation. */
    if (!interpreter.path) {
        struct trace loader = trace_path(box->arena, needed);
        bool is_there = toolbox_has(box, loader.end) ||
                        (chooser != CHOSEN_BY_CHECKOUT && installation_add(box, loader.end));
        if (is_there && chooser != CHOSEN_BY_CHECKOUT)
            toolbox_add_links(box, &loader);
        return is_there;
    }
    const char *named = interpreter.name ? program_find(box->arena, interpreter.name, search->path) : NULL;
    return needed[0] == '/' && add_program(search, named ? named : needed, chooser, depth + 1);
}

/* A script that is in no installation is the user's own, and may hold a token. */
static bool add_single_program(struct search *search, const char *program, enum chooser chooser,
                               unsigned depth) {
    struct toolbox *box = &search->box;
    const char *folder = path_parent(box->arena, program);
    struct interpreter interpreter = program_interpreter(box->arena, program);
    bool is_compiled = program_is_compiled(program);
    bool is_entry_point = interpreter.path && python_is_entry_point(program);
    if (chooser != CHOSEN_AS_COMMAND && !is_compiled && !is_entry_point)
        return false;
    /* The command is mounted even so, for the message that names what it lacks. */
    if (!add_interpreter(search, program, chooser, depth) && chooser != CHOSEN_AS_COMMAND)
        return false;
    if (is_entry_point && !toolbox_distrusts(box, program))
        python_add_user_packages(box, folder);
    if (is_compiled || (interpreter.name && strcmp(interpreter.name, "node") == 0))
        installation_add_around(box, program, is_compiled);
    toolbox_add(box, program);
    return toolbox_has(box, program);
}

static bool add_program(struct search *search, const char *path, enum chooser chooser, unsigned depth) {
    struct toolbox *box = &search->box;
    struct trace trace = trace_path(box->arena, path);
    struct stat status;
    if (depth == CHAIN_LIMIT || stat(trace.end, &status) < 0 || !S_ISREG(status.st_mode) ||
        !(status.st_mode & 0111))
        return false;
    bool is_command = chooser == CHOSEN_AS_COMMAND;
    if (toolbox_distrusts_links(box, &trace))
        chooser = CHOSEN_BY_CHECKOUT;
    if (chooser == CHOSEN_BY_CHECKOUT && !python_add_bare(box, &trace))
        return false;
    if (toolbox_has(box, trace.end) || installation_add(box, trace.end)) {
        if (is_command)
            add_interpreter(search, trace.end, chooser, depth);
        private_files_hide_in_package(box, trace.end, is_command);
    } else if (!add_single_program(search, trace.end, chooser, depth)) {
        return false;
    }
    toolbox_add_links(box, &trace);
    if (slice_ends_with(slice_of(path), SLICE("/rustup")) ||
        slice_ends_with(slice_of(trace.end), SLICE("/rustup")))
        managers_add_rustup(box);
    return true;
}

/* Our own programs are of no use inside, and the system's everyday tools work as they are. */
static bool is_wanted(struct arena *arena, const char *name) {
    return strncmp(name, "netpolicy", strlen("netpolicy")) != 0 &&
           strncmp(name, "credproxy", strlen("credproxy")) != 0 &&
           !(everyday_has(name) && program_find(arena, name, DISTRIBUTION_PATH));
}

/* WSL puts Windows's folders on the PATH. They are slow to read, and their programs cannot run inside. */
static bool is_on_windows(const char *folder) {
    struct statfs file_system;
    return statfs(folder, &file_system) == 0 && file_system.f_type == V9FS_MAGIC &&
           path_below("/mnt", folder);
}

static void add_single_programs(struct search *search, const char *folder) {
    struct toolbox *box = &search->box;
    entry_vector entries = {0};
    if (toolbox_distrusts(box, folder) || is_on_windows(folder) ||
        !folder_read_path(box->arena, folder, &entries))
        return;
    entries_sort(&entries);
    vector_each (entry, &entries)
        if (entry->type != DT_DIR && is_wanted(box->arena, entry->name) &&
            add_program(search, path_absolute(box->arena, folder, entry->name), CHOSEN_BY_PATH, 0))
            toolbox_add_root(box, folder);
}

/* /usr/local/bin often has links into /opt. */
static void add_linked_programs(struct search *search, const char *folder) {
    struct toolbox *box = &search->box;
    entry_vector entries = {0};
    folder_read_path(box->arena, folder, &entries); /* a PATH often names folders that do not exist */
    vector_each (entry, &entries) {
        char text[PATH_MAX] = {0};
        const char *path = entry->type == DT_LNK ? path_absolute(box->arena, folder, entry->name) : NULL;
        if (path && readlink(path, text, sizeof text - 1) > 0 && text[0] == '/' && !toolbox_has(box, text) &&
            is_wanted(box->arena, entry->name))
            add_program(search, path, CHOSEN_BY_PATH, 0);
    }
}

static void add_folder(struct search *search, const char *path) {
    struct toolbox *box = &search->box;
    if (strcmp(path, "/usr/local/bin") == 0)
        add_linked_programs(search, path);
    if (path[0] != '/' || toolbox_has(box, path))
        return;
    struct trace trace = trace_path(box->arena, path);
    struct stat status;
    if (stat(trace.end, &status) < 0 || !toolbox_is_new(box, search, trace.end) ||
        toolbox_distrusts_links(box, &trace))
        return;
    size_t count = box->tools->mounts->tools.count;
    if (!toolbox_has(box, trace.end) && !installation_add(box, trace.end))
        add_single_programs(search, trace.end);
    if (box->tools->mounts->tools.count != count)
        toolbox_add_links(box, &trace);
    if (toolbox_match(box, trace.end, "rustup").count)
        managers_add_rustup(box);
}

static void add_command(struct search *search, const char *command) {
    struct toolbox *box = &search->box;
    const char *program = program_find(box->arena, command, search->path);
    if (!program || (!strchr(command, '/') && everyday_has(command) && !is_wanted(box->arena, command)))
        return;
    /* A relative path means a file of the project. */
    bool is_relative = strchr(command, '/') && command[0] != '/';
    if (is_relative && !toolbox_has(box, trace_path(box->arena, path_parent(box->arena, program)).end))
        return;
    if (add_program(search, program, CHOSEN_AS_COMMAND, 0))
        toolbox_add_root(box, trace_path(box->arena, path_parent(box->arena, program)).end);
}

/* A project's own environment is often used without being on the PATH. */
static void note_environments(struct search *search) {
    struct toolbox *box = &search->box;
    vector_each (mount, &box->tools->mounts->user) {
        if (mount->is_home || !S_ISDIR(mount->status.st_mode))
            continue;
        string_vector found =
            toolbox_match(box, mount->source, "pyvenv.cfg .venv/pyvenv.cfg venv/pyvenv.cfg");
        vector_each (settings, &found)
            vector_push(box->arena, &box->environments, path_parent(box->arena, *settings));
        for (struct slice rest = slice_of(search->path), name; (name = slice_take_word(&rest, ":")).length;) {
            const char *folder = arena_copy(box->arena, name.data, name.length);
            if (path_below(mount->source, folder))
                vector_push(box->arena, &box->environments, path_parent(box->arena, folder));
        }
    }
}

static const char *choose_path(const struct sandbox_settings *settings) {
    const char *path = getenv("PATH");
    vector_each (variable, &settings->lists[SETTING_VARIABLES])
        if (strncmp(*variable, "PATH=", strlen("PATH=")) == 0)
            path = *variable + strlen("PATH=");
    return path;
}

void tools_plan(struct tools *tools, const char *command) {
    if (tools->settings->amounts[AMOUNT_TOOLS] == TOOLS_OFF)
        return;
    struct search search = {.path = choose_path(tools->settings)};
    struct toolbox *box = &search.box;
    toolbox_open(box, tools);
    for (struct slice rest = slice_of(search.path), name; (name = slice_take_word(&rest, ":")).length;)
        add_folder(&search, arena_copy(box->arena, name.data, name.length));
    if (command)
        add_command(&search, command);
    note_environments(&search);
    /* These come last, so that a Python that is on the PATH as well keeps its packages. */
    for (size_t i = 0; i < box->environments.count; i++)
        if (toolbox_is_new(box, &box->environments, box->environments.items[i]))
            python_add_base(box, box->environments.items[i]);
    toolbox_close(box);
}
