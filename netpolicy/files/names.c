#include "netpolicy/files/names.h"

#include <strings.h>

const char *const project_settings[] = {
    ".vscode",       ".idea",   ".zed",      ".cursor", ".devcontainer",           ".claude",
    ".codex",        ".gemini", ".mcp.json", ".husky",  ".pre-commit-config.yaml", "lefthook.yml",
    ".lefthook.yml", NULL};

bool name_is_listed(const char *const *names, const char *name) {
    while (*names && strcasecmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

bool name_is_env_file(const char *name) {
    static const char *const names[] = {".env", ".envrc", NULL};
    static const char *const harmless[] = {".example", ".sample", ".template", ".dist", NULL};
    return name[0] == '.' &&
           (name_is_listed(names, name) || (strncasecmp(name, ".env.", strlen(".env.")) == 0 &&
                                            !name_is_listed(harmless, strrchr(name, '.'))));
}

bool path_is_in_dependencies(const char *path) {
    static const char *const names[] = {"node_modules", "site-packages", ".venv",  ".tox",
                                        "_deps",        ".terraform",    ".build", NULL};
    char name[32];
    for (struct slice rest = slice_of(path), part; (part = slice_take_word(&rest, "/")).length;)
        if (slice_to_string(part, name, sizeof name) && name_is_listed(names, name))
            return true;
    return false;
}
