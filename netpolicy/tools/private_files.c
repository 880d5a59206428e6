#include "netpolicy/tools/private_files.h"

#include "base/file.h"
#include "base/walk.h"
#include "netpolicy/host/names.h"

#include <fcntl.h>
#include <fnmatch.h>

bool private_file_is_named(const char *name) {
    static const char *const names[] = {"npmrc",    ".npmrc",           ".yarnrc",   ".yarnrc.yml",
                                        "pip.conf", "condarc",          ".condarc",  ".netrc",
                                        ".pypirc",  "credentials.toml", "setenv.sh", NULL};
    return strchr(".ncps", name[0]) && (name_is_env_file(name) || name_is_listed(names, name));
}

void private_file_hide(struct toolbox *box, const char *path) {
    struct stat status;
    /* A link shows only what is mounted anyway, and npm itself has an empty .npmrc. */
    if (lstat(path, &status) == 0 &&
        (S_ISLNK(status.st_mode) || (S_ISREG(status.st_mode) && !status.st_size)))
        return;
    if (toolbox_hide(box, path))
        notices_add(box->tools->notices, NOTICE_HIDDEN, path, "hidden from the sandbox; --ro PATH shows it");
}

static void hide_entries(struct toolbox *box, const char *folder, const entry_vector *entries) {
    vector_each (entry, entries)
        if (entry->type == DT_SOCK || entry->type == DT_FIFO ||
            (entry->type == DT_REG && private_file_is_named(entry->name)))
            private_file_hide(box, path_absolute(box->arena, folder, entry->name));
}

void private_files_hide_at_top(struct toolbox *box, const char *folder) {
    AUTO_ARENA struct arena arena = {0};
    entry_vector entries = {0};
    AUTO_CLOSE int opened = folder_open(AT_FDCWD, folder);
    if (opened >= 0 && folder_read(&arena, opened, &entries))
        hide_entries(box, folder, &entries);
}

void private_files_hide_near(struct toolbox *box, const char *part) {
    /* The lists are shell patterns. Where packages are many, each is asked for one name and not read.
     */
    static const struct {
        const char *part;
        const char *folders;
        const char *files;
    } places[] = {
        {"*/lib", "node_modules/* node_modules/@*/* python*/site-packages",
         "python*/site-packages/*/.env R/etc/Renviron.site"},
        {"*/lib/node_modules", "* @*/*"},
        /* Bundlers put the values of .env in what they cache. */
        {"*/node_modules", .files = ".cache */.env @*/*/.env"},
        {"*/site-packages", .files = "*/.env"},
        {"*/pnpm/global", "* v*/*"},
        {"*/jre", .files = "lib/management/jmxremote.password lib/net.properties"},
    };
    private_files_hide_at_top(box, part);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (fnmatch(places[i].part, part, 0) != 0)
            continue;
        string_vector folders = toolbox_match(box, part, places[i].folders);
        string_vector files = toolbox_match(box, part, places[i].files);
        vector_each (folder, &folders)
            private_files_hide_at_top(box, *folder);
        vector_each (file, &files)
            private_file_hide(box, *file);
    }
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

void private_files_hide_throughout(struct toolbox *box, const char *package) {
    /* The sandbox can read no more than this walk can. */
    folder_walk(AT_FDCWD, package, visit, &(struct search){box, package});
}

void private_files_hide_in_package(struct toolbox *box, const char *program, bool is_thorough) {
    for (const char *package = path_parent(box->arena, program); strstr(package, "/node_modules/");
         package = path_parent(box->arena, package)) {
        const char *above = path_last_name(box->arena, path_parent(box->arena, package));
        if (above[0] != '@' && strcmp(above, "node_modules") != 0)
            continue;
        if (is_thorough)
            private_files_hide_throughout(box, package);
        else
            private_files_hide_at_top(box, package);
        return;
    }
}
