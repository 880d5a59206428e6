/* Copies instructions, skills, commands and plugins. */
#include "base/file.h"
#include "base/folder.h"
#include "conf/model/locations.h"
#include "netpolicy/agent/steps.h"
#include "netpolicy/host/names.h"
#include "netpolicy/host/stamps.h"
#include "netpolicy/host/trace.h"
#include "netpolicy/mounts/hidden.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

enum {
    FILE_LIMIT = 32 * 1024 * 1024,
    COUNT_LIMIT = 100 * 1000,
    DEPTH_LIMIT = 32,
    LINKED_DEPTH = 1, /* down to here the user chose a link, and below it a skill's author may have */
};

struct copying {
    struct import *import;
    string_vector stores; /* of credentials, resolved */
    const char *method;   /* changes when a file would be cleaned in another way */
    size_t count;
    struct error *error;
};

struct source {
    const char *named;    /* on the host, as the user knows it */
    const char *resolved; /* with no link in it */
    const char *inside;   /* below the home folder */
    const char *fence;    /* where links must stay */
    unsigned depth;
    bool is_cloned; /* its folder is a checkout, so its links may be someone else's */
};

static bool leave_out(struct copying *copying, const struct source *source, const char *why) {
    notices_add(copying->import->notices, NOTICE_HIDDEN, source->named, "left out of the agent's home: %s",
                why);
    return true;
}

static bool is_named_as_secret(const char *name) {
    static const char *const names[] = {
        ".npmrc",    ".netrc",     ".pypirc",          "credentials", "credentials.json", ".credentials.json",
        "auth.json", "token.json", "oauth_creds.json", NULL};
    struct slice text = slice_of(name);
    return name_is_env_file(name) || name_is_listed(names, name) || slice_ends_with(text, SLICE(".p12")) ||
           slice_ends_with(text, SLICE(".pfx")) || slice_ends_with(text, SLICE(".key")) ||
           slice_ends_with(text, SLICE(".token"));
}

/* Returns why a link is not followed, or NULL. */
static const char *follow(struct copying *copying, struct source *source) {
    struct trace trace = trace_path(copying->import->arena, source->resolved);
    vector_each (link, &trace.links)
        if (path_below(copying->import->project, *link) && !path_below(*link, source->resolved))
            return "it leads through a link in the project";
    if ((source->depth > LINKED_DEPTH || source->is_cloned) && !path_below(source->fence, trace.end))
        return "it is a link that leads out of its folder";
    vector_each (store, &copying->stores)
        if (path_below(*store, trace.end) || path_below(trace.end, *store))
            return "it leads to credentials";
    source->resolved = trace.end;
    return is_named_as_secret(strrchr(trace.end, '/') + 1) ? "it leads to credentials" : NULL;
}

static bool copy_file(struct copying *copying, const struct source *source) {
    struct import *import = copying->import;
    struct home_file file = {
        source->inside, arena_format(import->arena, "%s %s", copying->method,
                                     stamp_take(import->arena, AT_FDCWD, source->resolved, STAMP_CHANGED))};
    const struct home_file *kept = home_keep(&import->home, file.path, file.origin);
    if (!kept) {
        AUTO_BUFFER struct buffer content = {0};
        AUTO_BUFFER struct buffer cleaned = {0};
        struct stat status;
        if (!folder_load_file(AT_FDCWD, source->resolved, FILE_LIMIT, &content, &status))
            return leave_out(copying, source,
                             errno == EFBIG ? "it is larger than 32 MiB" : "it cannot be read");
        bool is_binary = slice_has(buffer_slice(&content), 0);
        file.had_credentials = import_clean_text(import, buffer_slice(&content),
                                                 is_binary ? SEARCH_BINARY : SEARCH_FILE, &cleaned);
        if (is_binary && file.had_credentials)
            return leave_out(copying, source, "it holds a credential");
        if (!home_put(&import->home, file, buffer_slice(&cleaned), 0600 | (status.st_mode & S_IXUSR),
                      copying->error))
            return false;
    }
    if (kept ? kept->had_credentials : file.had_credentials)
        notices_add(import->notices, NOTICE_HIDDEN, source->named, CREDENTIALS_TAKEN_OUT);
    return true;
}

static bool copy_entry(struct copying *copying, struct source source, unsigned char type);

static bool copy_folder(struct copying *copying, const struct source *folder) {
    struct arena *arena = copying->import->arena;
    entry_vector entries = {0};
    if (folder->depth >= DEPTH_LIMIT)
        return leave_out(copying, folder, "it nests too deep");
    if (!folder_read_path(arena, folder->resolved, &entries))
        return leave_out(copying, folder, "it cannot be read");
    bool is_cloned = entries_find(&entries, ".git") != NULL;
    vector_each (entry, &entries) {
        struct source source = {path_absolute(arena, folder->named, entry->name),
                                path_absolute(arena, folder->resolved, entry->name),
                                arena_format(arena, "%s/%s", folder->inside, entry->name),
                                folder->fence,
                                folder->depth + 1,
                                is_cloned};
        if (strcmp(entry->name, ".git") != 0 && !copy_entry(copying, source, entry->type))
            return false;
    }
    return true;
}

static bool copy_entry(struct copying *copying, struct source source, unsigned char type) {
    if (++copying->count > COUNT_LIMIT)
        return fail(copying->error, "cannot copy %s: the agent's folders hold over %d files", source.named,
                    COUNT_LIMIT);
    if (type != DT_DIR && is_named_as_secret(strrchr(source.named, '/') + 1))
        return leave_out(copying, &source, "it is named like a file of credentials");
    if (type == DT_LNK) {
        const char *link = source.resolved;
        const char *problem = follow(copying, &source);
        struct stat status;
        if (stat(source.resolved, &status) < 0)
            return true;
        if (!problem && S_ISDIR(status.st_mode) && source.depth && path_below(source.resolved, link))
            problem = "it is a link to a folder above it";
        if (problem)
            return leave_out(copying, &source, problem);
        type = IFTODT(status.st_mode);
    }
    if (source.depth <= LINKED_DEPTH)
        source.fence = source.resolved;
    return type == DT_DIR ? copy_folder(copying, &source) : type != DT_REG || copy_file(copying, &source);
}

static bool copy_path(struct copying *copying, const char *named, const char *path) {
    return !folder_has(AT_FDCWD, named) || copy_entry(copying, (struct source){named, named, path}, DT_LNK);
}

/* Instructions can include others, as @~/notes/style.md. */
static bool copy_included(struct copying *copying, const char *instructions) {
    struct arena *arena = copying->import->arena;
    AUTO_BUFFER struct buffer content = {0};
    AUTO_FREE char *resolved = realpath(instructions, NULL);
    if (!resolved || path_below(copying->import->project, resolved) ||
        !folder_read_file(AT_FDCWD, resolved, FILE_LIMIT, &content))
        return true;
    for (struct slice rest = buffer_slice(&content), word;
         (word = slice_take_word(&rest, " \t\r\n")).length;) {
        bool is_included = slice_take_prefix(&word, SLICE("@~")) && slice_ends_with(word, SLICE(".md"));
        const char *path = is_included && word.data[0] == '/'
                               ? path_tidy(arena, arena_copy(arena, word.data, word.length), false)
                               : NULL;
        if (path && !copy_path(copying, agent_host_path(arena, copying->import->agent, path + 1), path + 1))
            return false;
    }
    return true;
}

bool files_import(struct import *import, struct error *error) {
    struct copying copying = {.import = import,
                              .method =
                                  arena_format(import->arena, "%s %s",
                                               credentials_stamp(&import->credentials), import->home_inside),
                              .error = error};
    string_vector stores = hidden_credential_paths(import->arena);
    vector_each (store, &stores)
        vector_push(import->arena, &copying.stores, trace_path(import->arena, *store).end);
    vector_each (path, &import->copied) {
        const char *named = agent_host_path(import->arena, import->agent, *path);
        if (!copy_path(&copying, named, *path) ||
            (slice_ends_with(slice_of(named), SLICE(".md")) && !copy_included(&copying, named)))
            return false;
    }
    return true;
}
