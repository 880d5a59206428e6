#include "netpolicy/host/names.h"

#include "base/memory.h"

#include <strings.h>

const char *const project_settings[] = {".vscode",
                                        ".idea",
                                        ".zed",
                                        ".cursor",
                                        ".devcontainer",
                                        ".claude",
                                        ".codex",
                                        ".gemini",
                                        ".mcp.json",
                                        ".husky",
                                        ".pre-commit-config.yaml",
                                        "lefthook.yml",
                                        ".lefthook.yml",
                                        ".netpolicy.yaml",
                                        ".opencode",
                                        "opencode.json",
                                        "opencode.jsonc",
                                        NULL};

/* Takes one character of UTF-8. Returns the ASCII letters that it may stand for, or NULL. */
static const char *take_folded(const char **name) {
    static const struct {
        uint32_t first;
        uint32_t last;
        const char *letters;
    } foldings[] = {
        {0xad, 0xad, ""},       {0xdf, 0xdf, "ss"},     {0x131, 0x131, "i"},    {0x17f, 0x17f, "s"},
        {0x34f, 0x34f, ""},     {0x61c, 0x61c, ""},     {0x115f, 0x1160, ""},   {0x17b4, 0x17b5, ""},
        {0x180b, 0x180f, ""},   {0x1e9e, 0x1e9e, "ss"}, {0x200b, 0x200f, ""},   {0x202a, 0x202e, ""},
        {0x2060, 0x206f, ""},   {0x212a, 0x212a, "k"},  {0x3164, 0x3164, ""},   {0xfb00, 0xfb00, "ff"},
        {0xfb01, 0xfb01, "fi"}, {0xfb02, 0xfb02, "fl"}, {0xfb05, 0xfb06, "st"}, {0xfe00, 0xfe0f, ""},
        {0xfeff, 0xfeff, ""},   {0xffa0, 0xffa0, ""},   {0xfff0, 0xfff8, ""},   {0x1bca0, 0x1bca3, ""},
        {0x1d173, 0x1d17a, ""}, {0xe0000, 0xe0fff, ""},
    };
    uint8_t lead = (uint8_t) * (*name)++;
    uint32_t code = lead & (lead >= 0xf0 ? 0x07 : lead >= 0xe0 ? 0x0f : 0x1f);
    while ((**name & 0xc0) == 0x80)
        code = code << 6 | (*(*name)++ & 0x3f);
    for (size_t i = 0; i < COUNT_OF(foldings); i++)
        if (code >= foldings[i].first && code <= foldings[i].last)
            return foldings[i].letters;
    return NULL;
}

bool name_may_mean(const char *name, const char *plain) {
    while (*name) {
        if (*name & 0x80) {
            const char *letters = take_folded(&name);
            if (!letters || strncasecmp(plain, letters, strlen(letters)) != 0)
                return false;
            plain += strlen(letters);
        } else if (*plain ? ascii_lower(*name) == ascii_lower(*plain++) : *name == '.' || *name == ' ') {
            name++;
        } else {
            return false;
        }
    }
    return !*plain;
}

bool name_is_listed(const char *const *names, const char *name) {
    while (*names && !name_may_mean(name, *names))
        names++;
    return *names != NULL;
}

const char *const git_credential_stores[] = {"credentials", "git-crypt", NULL};

bool name_is_always_obeyed(const char *name) {
    static const char *const names[] = {".git", ".envrc", NULL};
    return name_is_listed(names, name);
}

bool name_is_project_settings(const char *name) {
    return strchr(".lo", ascii_lower(name[0])) && name_is_listed(project_settings, name);
}

bool name_is_editors_copy(const char *name) {
    return slice_ends_with(slice_of(name), SLICE("~")) || slice_ends_with(slice_of(name), SLICE(".swp"));
}

bool name_is_env_file(const char *name) {
    static const char *const names[] = {".env", ".envrc", ".env~", ".envrc~", ".envrc.swp", NULL};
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

struct entry *entries_find_any_case(const entry_vector *entries, const char *name) {
    struct entry *found = NULL;
    vector_each (entry, entries)
        if (name_may_mean(entry->name, name) && (!found || strcmp(entry->name, name) == 0))
            found = entry;
    return found;
}
