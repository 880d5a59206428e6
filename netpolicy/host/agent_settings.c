#include "netpolicy/host/agent_settings.h"

#include "base/file.h"
#include "base/folder.h"
#include "conf/model/locations.h"

#include <fnmatch.h>
#include <stdlib.h>

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A variable may name a second place for a folder. The usual one still counts, since another shell may lack
 * the variable. */
static const struct agent_folder {
    const char *in_home;
    const char *variable;
    const char *in_variable;
    bool is_obeyed;
    const char *const *logins; /* shell patterns */
} folders[] = {
    {"", .logins = NAMES(AGENT_STATE_FILE "*", ".mcp-auth")},
    /* `backups` has copies of AGENT_STATE_FILE, and `ide` the tokens of running editors. */
    {"/.claude", "CLAUDE_CONFIG_DIR", "", true,
     NAMES(".credentials.json*", (AGENT_STATE_FILE "*"), ".config.json", "backups", "ide")},
    /* A snapshot of a shell has its variables. */
    {"/.codex", "CODEX_HOME", "", true,
     NAMES("auth.json*", ".credentials.json", ".env", "secrets", "shell_snapshots")},
    {"/.gemini", "GEMINI_CLI_HOME", "/.gemini", true,
     NAMES("oauth_creds.json", ".env", "*-oauth-tokens*.json", "gemini-credentials.json")},
    {"/.config/opencode", "XDG_CONFIG_HOME", "/opencode", true},
    {"/.opencode", "OPENCODE_CONFIG_DIR", "", true},
    {"/.local/share/opencode", "XDG_DATA_HOME", "/opencode", false, NAMES("auth.json", "mcp-auth.json")},
    {"/.agents", .is_obeyed = true}, /* skills that several agents share */
};

static string_vector find_folder(struct arena *arena, const struct agent_folder *folder) {
    string_vector paths = {0};
    const char *home = location_home(arena);
    const char *named = folder->variable ? getenv(folder->variable) : NULL;
    if (home)
        vector_push(arena, &paths, arena_format(arena, "%s%s", home, folder->in_home));
    if (named && named[0])
        vector_push(arena, &paths,
                    arena_format(arena, "%s%s", path_absolute(arena, NULL, named), folder->in_variable));
    return paths;
}

/* A link or a variable that leads to the home folder does not make every project in it an agent's. */
static void add_place(struct arena *arena, agent_place_vector *places, const char *path, const char *below) {
    AUTO_FREE char *resolved = realpath(path, NULL);
    const char *home = location_home(arena);
    if (!resolved || !home || !path_below(resolved, home))
        vector_push(arena, places, ((struct agent_place){path, below}));
}

static void add_places(struct arena *arena, agent_place_vector *places, const char *folder) {
    entry_vector entries = {0};
    add_place(arena, places, folder, "");
    folder_read_path(arena, folder, &entries); /* most users have only some of the agents */
    vector_each (entry, &entries)
        if (entry->type == DT_LNK)
            add_place(arena, places, path_absolute(arena, folder, entry->name),
                      arena_format(arena, "/%s", entry->name));
}

agent_place_vector agent_settings_places(struct arena *arena) {
    agent_place_vector places = {0};
    const char *home = location_home(arena);
    if (home)
        vector_push(
            arena, &places,
            ((struct agent_place){path_absolute(arena, home, AGENT_STATE_FILE), "/" AGENT_STATE_FILE}));
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        string_vector paths = folders[i].is_obeyed ? find_folder(arena, &folders[i]) : (string_vector){0};
        vector_each (path, &paths)
            add_places(arena, &places, *path);
    }
    return places;
}

static bool matches_any(const char *const *patterns, const char *text) {
    while (*patterns && fnmatch(*patterns, text, FNM_PATHNAME | FNM_PERIOD) != 0)
        patterns++;
    return *patterns != NULL;
}

static void add_matches(struct arena *arena, const struct agent_folder *agent, const char *const *patterns,
                        string_vector *paths) {
    string_vector found = patterns ? find_folder(arena, agent) : (string_vector){0};
    vector_each (folder, &found) {
        AUTO_ARENA struct arena listing = {0};
        entry_vector entries = {0};
        folder_read_path(&listing, *folder, &entries); /* the sandbox cannot read more than this */
        vector_each (entry, &entries)
            if (matches_any(patterns, entry->name))
                vector_push(arena, paths, path_absolute(arena, *folder, entry->name));
    }
}

void agent_settings_add_logins(struct arena *arena, string_vector *paths) {
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        add_matches(arena, &folders[i], folders[i].logins, paths);
}

string_vector agent_settings_files(struct arena *arena) {
    string_vector paths = {0};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (folders[i].is_obeyed)
            add_matches(arena, &folders[i],
                        NAMES("settings*.json*", "*config.toml*", "opencode.json*", "config.json*"), &paths);
    return paths;
}

/* Memories, plans, snapshots of shells and of edited files lie among these, and are obeyed. */
bool agent_path_is_data(const char *below) {
    static const char *const patterns[] = {
        /* Claude Code's, of which Codex has the first too. */
        "/history.jsonl", "/projects/*/*.jsonl", "/projects/*/*/subagents/*.jsonl",
        "/projects/*/*/tool-results/*.txt", "/todos/*.json", "/debug/*.txt",
        /* Codex's. */
        "/session_index.jsonl", "/sessions/*/*/*/*.jsonl", "/archived_sessions/*.jsonl", "/log/*.log",
        /* Gemini CLI's. */
        "/tmp/*/chats/*.json", "/tmp/*/chats/*.jsonl", "/tmp/*/logs.json", NULL};
    return matches_any(patterns, below);
}

bool agent_path_is_checkout(const char *below) {
    return path_below("/worktrees", below) != NULL;
}
