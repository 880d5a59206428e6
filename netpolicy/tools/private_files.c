#include "netpolicy/tools/private_files.h"

#include "base/file.h"
#include "base/walk.h"
#include "netpolicy/host/names.h"

#include <fcntl.h>

bool private_file_is_named(const char *name) {
    static const char *const names[] = {"npmrc",    ".npmrc",           ".yarnrc",  ".yarnrc.yml",
                                        "pip.conf", "condarc",          ".condarc", ".netrc",
                                        ".pypirc",  "credentials.toml", NULL};
    return strchr(".ncp", name[0]) && (name_is_env_file(name) || name_is_listed(names, name));
}

static void hide_entries(struct toolbox *box, const char *folder, const entry_vector *entries) {
    vector_each (entry, entries) {
        bool is_socket = entry->type == DT_SOCK || entry->type == DT_FIFO;
        if (!is_socket && (entry->type != DT_REG || !private_file_is_named(entry->name)))
            continue;
        const char *path = path_absolute(box->arena, folder, entry->name);
        struct stat status;
        if (!is_socket && lstat(path, &status) == 0 && !status.st_size) /* npm itself has an empty .npmrc */
            continue;
        if (toolbox_hide(box, path))
            notices_add(box->tools->notices, NOTICE_HIDDEN, path,
                        "hidden from the sandbox; --ro PATH shows it");
    }
}

void private_files_hide_at_top(struct toolbox *box, const char *folder) {
    AUTO_ARENA struct arena arena = {0};
    entry_vector entries = {0};
    AUTO_CLOSE int opened = folder_open(AT_FDCWD, folder);
    if (opened >= 0 && folder_read(&arena, opened, &entries))
        hide_entries(box, folder, &entries);
}

void private_files_hide_near(struct toolbox *box, const char *part) {
    struct slice path = slice_of(part);
    const char *modules = slice_ends_with(path, SLICE("/lib")) ? "node_modules/* node_modules/@*/*"
                          : slice_ends_with(path, SLICE("/lib/node_modules")) ? "* @*/*"
                                                                              : "";
    string_vector packages = toolbox_match(box, part, modules);
    private_files_hide_at_top(box, part);
    vector_each (package, &packages)
        private_files_hide_at_top(box, *package);
}

struct search {
    struct toolbox *box;
    const char *package;
};

static void visit(struct folder *folder, void *context) {
    const struct search *search = context;
    hide_entries(search->box, arena_format(folder->arena, "%s%s", search->package, folder->path),
                 &folder->entries);
    vector_each (entry, &folder->entries)
        entry->is_skipped = strcmp(entry->name, "node_modules") == 0;
}

void private_files_hide_in_package(struct toolbox *box, const char *program, bool is_thorough) {
    struct search search = {box, path_parent(box->arena, program)};
    for (; strstr(search.package, "/node_modules/");
         search.package = path_parent(box->arena, search.package)) {
        const char *above = path_last_name(box->arena, path_parent(box->arena, search.package));
        if (above[0] != '@' && strcmp(above, "node_modules") != 0)
            continue;
        if (is_thorough) /* the sandbox can read no more than this walk can */
            folder_walk(AT_FDCWD, search.package, visit, &search);
        else
            private_files_hide_at_top(box, search.package);
        return;
    }
}
