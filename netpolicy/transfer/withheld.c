#include "netpolicy/transfer/withheld.h"

#include "base/file.h"
#include "conf/model/locations.h"
#include "netpolicy/git/layout.h"
#include "netpolicy/git/obeyed.h"
#include "netpolicy/host/trace.h"
#include "netpolicy/mounts/hidden.h"

#include <fcntl.h>

#define HOW_TO_COPY "; name it or add --all to copy it"

/* The scopes of the tables. */
static const char always;
static const char unless_asked;

static const char may_hold_keys[] = "it may hold keys" HOW_TO_COPY;
static const char has_credentials[] = "it has git's credentials" HOW_TO_COPY;

struct identity_key {
    uint64_t device;
    uint64_t inode;
};

static void add_identity(struct withheld *withheld, const void *scope, int folder, const char *name,
                         const char *reason) {
    struct stat status;
    if (fstatat(folder, name, &status, 0) < 0 || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
        return;
    struct identity_key key = {status.st_dev, status.st_ino};
    table_add(&withheld->by_identity, scope, SLICE_OF_STRUCT(key), (void *)reason);
}

static void add(struct withheld *withheld, const void *scope, const char *path, const char *reason) {
    table_add(&withheld->by_path, scope, slice_of(trace_path(withheld->arena, path).end), (void *)reason);
    add_identity(withheld, scope, AT_FDCWD, path, reason);
}

/* The user's own settings, and the files that any settings include, can have any name. */
static void add_git_settings(struct withheld *withheld, const char *git_folder, const char *checkout) {
    AUTO_ARENA struct arena arena = {0};
    obeyed_vector paths = git_obeyed_paths(&arena, git_folder, checkout);
    vector_each (obeyed, &paths) {
        if (obeyed->kind != OBEYED_SETTINGS)
            continue;
        git_config config = git_config_read(&arena, AT_FDCWD, trace_path(&arena, obeyed->path).end);
        if (git_config_has_credentials(&arena, &config))
            add(withheld, &unless_asked, obeyed->path, has_credentials);
    }
}

static void add_checkout(struct withheld *withheld, const char *path) {
    AUTO_ARENA struct arena arena = {0};
    const char *git_folder = git_folder_of(&arena, path);
    if (git_folder)
        add_git_settings(withheld, git_folder, path);
}

void withheld_open(struct withheld *withheld, const guarded_path_vector *guarded) {
    struct arena *arena = withheld->arena;
    vector_each (secret, guarded) {
        if (secret->may_be_read)
            continue;
        const char *reason = arena_format(arena, "it belongs to %s, which no sandbox may have", secret->what);
        add(withheld, &always, secret->path, reason);
        entry_vector entries = {0};
        folder_read_path(arena, secret->path, &entries); /* such as the CA's key, for its hard links */
        vector_each (entry, &entries)
            if (entry->type == DT_REG)
                add_identity(withheld, &always, AT_FDCWD, path_absolute(arena, secret->path, entry->name),
                             reason);
    }
    string_vector stores = hidden_credential_paths(arena);
    vector_each (store, &stores)
        add(withheld, &unless_asked, *store, may_hold_keys);
    const char *state = location_launcher_state(arena);
    if (state)
        add(withheld, &unless_asked, state, "it holds copies of other projects" HOW_TO_COPY);
    add_git_settings(withheld, NULL, NULL);
    for (const char *path = withheld->top; path[0] == '/' && path[1];)
        add_checkout(withheld, path = path_parent(arena, path));
}

static const char *find(const struct withheld *withheld, const void *scope, const char *path,
                        const struct stat *status) {
    struct identity_key key = {status->st_dev, status->st_ino};
    const char *reason = table_get(&withheld->by_identity, scope, SLICE_OF_STRUCT(key));
    return reason ? reason : table_get(&withheld->by_path, scope, slice_of(path));
}

static const char *find_above(const struct withheld *withheld, const char *path) {
    const char *reason = NULL;
    for (struct stat status; !reason && path[0] == '/' && path[1];) {
        path = path_parent(withheld->arena, path);
        reason = stat(path, &status) == 0 ? find(withheld, &always, path, &status) : NULL;
    }
    return reason;
}

/* If .env is a link, the keys are in the file that it leads to. */
static void study_folder(struct withheld *withheld, const char *path, int folder) {
    AUTO_ARENA struct arena arena = {0};
    entry_vector entries = folder_list(&arena, folder);
    vector_each (entry, &entries)
        if (entry->type == DT_LNK && name_is_env_file(entry->name))
            add_identity(withheld, &unless_asked, folder, entry->name, may_hold_keys);
    if (entries_find(&entries, ".git"))
        add_checkout(withheld, path);
}

static bool has_git_credentials(const char *path, const char *name, int file, const struct stat *status) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer text = {0};
    git_config config = {0};
    if (!strstr(path, ".git/") || strstr(path, ".git/refs/") || strstr(path, ".git/logs/"))
        return false;
    if (name_is_listed(git_credential_stores, name))
        return true;
    if (strncmp(name, "config", strlen("config")) != 0 || !S_ISREG(status->st_mode))
        return false;
    if (status->st_size > GIT_CONFIG_SIZE_LIMIT || !descriptor_read_whole(file, &text))
        return true;
    git_config_parse(&arena, buffer_slice(&text), &config);
    return git_config_has_credentials(&arena, &config);
}

const char *withheld_objection(void *context, const char *path, int opened, const struct stat *status) {
    struct withheld *withheld = context;
    bool is_top = strcmp(path, withheld->top) == 0;
    const char *reason = find(withheld, &always, path, status);
    if (reason || withheld->takes_all)
        return reason || !is_top ? reason : find_above(withheld, path);
    if (S_ISDIR(status->st_mode))
        study_folder(withheld, path, opened);
    if (is_top)
        return find_above(withheld, path);
    const char *name = strrchr(path, '/') + 1;
    if (S_ISREG(status->st_mode) && name_is_env_file(name))
        return may_hold_keys;
    if (has_git_credentials(path, name, opened, status))
        return has_credentials;
    return find(withheld, &unless_asked, path, status);
}

void withheld_close(struct withheld *withheld) {
    table_free(&withheld->by_identity);
    table_free(&withheld->by_path);
}
