#include "netpolicy/git/guard.h"

#include "base/file.h"
#include "netpolicy/files/covers.h"
#include "netpolicy/git/index.h"
#include "netpolicy/git/shadow.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct guard {
    struct arena *arena;
    struct mount *mount;
    const char *checkout;
};

static void hide_credentials(struct arena *arena, struct mount *mount, const struct folder *folder,
                             const char *name) {
    AUTO_BUFFER struct buffer before = {.is_secret = true};
    AUTO_BUFFER struct buffer after = {0};
    git_config config = git_config_read(arena, folder->descriptor, name);
    git_config_write(&config, &before);
    config = git_config_without_credentials(arena, &config);
    git_config_write(&config, &after);
    if (buffer_length(&before) != buffer_length(&after))
        covers_add(arena, mount,
                   (struct cover){COVER_STAND_IN, arena_format(arena, "%s/%s", folder->path, name),
                                  .content = slice_of(arena_format(arena, "%s", buffer_string(&after)))});
}

bool guard_git_folder(const struct plan *plan, struct mount *mount, const struct folder *folder,
                      struct error *error) {
    struct arena *arena = plan->arena;
    if (mount->kind != MOUNT_WRITABLE || faccessat(folder->descriptor, ".", W_OK, AT_EACCESS) < 0) {
        if (mount->kind == MOUNT_WRITABLE)
            covers_add(arena, mount, (struct cover){COVER_READ_ONLY, folder->path});
        for (size_t i = 0; i < GIT_CONFIG_FILE_COUNT; i++)
            hide_credentials(arena, mount, folder, git_config_files[i]);
        return true;
    }
    struct shadow *shadow = arena_new(arena, sizeof *shadow);
    *shadow = (struct shadow){
        arena, arena_format(arena, SHADOW_PREFIX "%s-%td", plan->id, mount - plan->user_mounts.items),
        arena_format(arena, "%s%s", mount->source, folder->path), folder_open(folder->descriptor, "."), -1};
    vector_push(arena, &mount->shadows, shadow);
    return shadow_make(shadow, mount, folder->path) ||
           fail(error, "cannot copy the git folder %s for the sandbox: %m", shadow->path);
}

/* The host's `git status` would run in a repository that the sandbox put there. */
static void guard_empty_submodule(const struct index_entry *entry, void *context) {
    const struct guard *guard = context;
    if (!entry->is_submodule)
        return;
    AUTO_FREE char *path = memory_format("%s/%.*s", guard->checkout, SLICE_ARGS(entry->path));
    AUTO_FREE char *git = memory_format("%s/.git", path);
    if (!folder_has(AT_FDCWD, git))
        covers_add_resolved(guard->arena, guard->mount, path, COVER_READ_ONLY);
}

static void guard_named_file(const struct guard *guard, const char *base, const char *name) {
    const char *path = path_absolute(guard->arena, base, name);
    if (access(path, F_OK) == 0)
        covers_add_resolved(guard->arena, guard->mount, path, COVER_READ_ONLY);
    else if (!folder_has(AT_FDCWD, path))
        vector_push(guard->arena, &guard->mount->awaited, path_tidy(guard->arena, path, true));
}

/* Files in the checkout that the repository's settings make git run or obey. */
static void guard_named_files(const struct guard *guard, const char *git, const git_config *config) {
    vector_each (setting, config) {
        if (!setting->value)
            continue;
        if (git_setting_is(setting, "include.path") || git_setting_is(setting, "includeif.*.path"))
            guard_named_file(guard, git, setting->value);
        else if (git_setting_is(setting, "core.hookspath") ||
                 (git_setting_is(setting, "core.fsmonitor") && strchr(setting->value, '/')))
            guard_named_file(guard, guard->checkout, setting->value);
    }
}

static void guard_linked_hooks(const struct guard *guard, const char *git) {
    const char *path = path_absolute(guard->arena, git, "hooks");
    AUTO_CLOSE int hooks = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    entry_vector entries = folder_list(guard->arena, hooks);
    vector_push(guard->arena, &entries, ((struct entry){"."})); /* the folder may be a link itself */
    vector_each (entry, &entries) {
        if (slice_ends_with(slice_of(entry->name), SLICE(".sample")))
            continue;
        AUTO_FREE char *resolved = realpath(path_absolute(guard->arena, path, entry->name), NULL);
        if (resolved && !path_below(git, resolved))
            covers_add_resolved(guard->arena, guard->mount, resolved, COVER_READ_ONLY);
    }
}

struct checkout *guard_checkout(struct arena *arena, struct mount *mount, const struct folder *folder) {
    struct checkout *checkout = arena_new(arena, sizeof *checkout);
    checkout->path = arena_format(arena, "%s%s", mount->source, folder->path);
    const char *git = path_absolute(arena, checkout->path, ".git");
    unsigned char type = entries_find(&folder->entries, ".git")->type;
    if (type == DT_LNK)
        covers_add(arena, mount, (struct cover){COVER_PIN, arena_format(arena, "%s/.git", folder->path)});
    if (type == DT_REG) {
        covers_add_resolved(arena, mount, git, COVER_READ_ONLY);
        git = git_follow_file(arena, checkout->path, ".git");
    }
    if (!git)
        return checkout;
    const char *common = git_follow_file(arena, git, "commondir");
    common = common ? common : git;
    git_config config = git_config_read(arena, AT_FDCWD, path_absolute(arena, common, "config"));
    checkout->index = path_absolute(arena, git, "index");
    checkout->hash_size = git_hash_size(&config);
    if (mount->kind != MOUNT_WRITABLE)
        return checkout;
    struct guard guard = {arena, mount, checkout->path};
    AUTO_BUFFER struct buffer index = {0};
    if (folder_read_file(AT_FDCWD, checkout->index, GIT_INDEX_SIZE_LIMIT, &index))
        git_index_read(buffer_slice(&index), checkout->hash_size, guard_empty_submodule, &guard);
    guard_named_files(&guard, common, &config);
    guard_linked_hooks(&guard, common);
    return checkout;
}
