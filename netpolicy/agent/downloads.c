#include "netpolicy/agent/downloads.h"

#include "base/folder.h"
#include "base/slice.h"

#include <fcntl.h>
#include <fnmatch.h>

enum {
    DEPTH_LIMIT = 3,
    FOLDER_LIMIT = 400,
    PATTERN_LIMIT = 10,
};

static const struct {
    const char *preset;
    const char *patterns[PATTERN_LIMIT];
} registries[] = {
    {"npm",
     {"package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock",
      "bun.lockb"}},
    {"pypi",
     {"uv.lock", "poetry.lock", "pdm.lock", "pylock.toml", "requirements*.txt", "pyproject.toml", "Pipfile",
      "Pipfile.lock", "setup.py"}},
    {"crates", {"Cargo.lock", "Cargo.toml"}},
    {"go", {"go.sum", "go.mod"}},
    {"conda",
     {"conda-lock.yml", "conda-lock.yaml", "pixi.lock", "pixi.toml", "environment.yml", "environment.yaml"}},
};

/* The manifests in these are other people's, or samples. */
static bool is_passed_over(const char *name) {
    static const char *const names[] = {"node_modules", "vendor", "third_party",   "target",   "build",
                                        "dist",         "venv",   "site-packages", "testdata", "fixtures"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return name[0] == '.';
}

static void note_file(const char *name, bool *is_needed) {
    for (size_t i = 0; i < COUNT_OF(registries); i++)
        for (const char *const *pattern = registries[i].patterns; *pattern && !is_needed[i]; pattern++)
            is_needed[i] = name[0] == (*pattern)[0] && fnmatch(*pattern, name, 0) == 0;
}

/* It goes level by level, so that the limit costs only the deepest folders. */
string_vector downloads_for_project(struct arena *arena, const char *folder) {
    AUTO_ARENA struct arena scratch = {0};
    AUTO_CLOSE int top = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool is_needed[COUNT_OF(registries)] = {0};
    VECTOR(struct waiting {
        const char *path;
        unsigned depth;
    })
    queue = {0};
    vector_push(&scratch, &queue, (struct waiting){""});
    for (size_t i = 0; top >= 0 && i < queue.count; i++) {
        struct waiting next = queue.items[i];
        AUTO_CLOSE int opened = folder_open_below(top, next.path, O_RDONLY | O_DIRECTORY, 0);
        entry_vector entries = folder_list(&scratch, opened);
        entries_sort(&entries);
        vector_each (entry, &entries) {
            if (entry->type != DT_DIR)
                note_file(entry->name, is_needed);
            else if (next.depth < DEPTH_LIMIT && queue.count < FOLDER_LIMIT && !is_passed_over(entry->name))
                vector_push(&scratch, &queue,
                            ((struct waiting){arena_format(&scratch, "%s/%s", next.path, entry->name),
                                              next.depth + 1}));
        }
    }
    string_vector presets = {0};
    for (size_t i = 0; i < COUNT_OF(registries); i++)
        if (is_needed[i])
            vector_push(arena, &presets, registries[i].preset);
    return presets;
}
