#include "netpolicy/git/sweep.h"

#include "base/file.h"
#include "netpolicy/files/covers.h"
#include "netpolicy/git/defuse.h"
#include "netpolicy/git/shadow.h"

#include <fcntl.h>

struct sweep {
    const struct mount *mount;
    struct timespec since;
    const char *base;            /* where this walk starts on the host; for a shadow, the real folder */
    const struct shadow *shadow; /* if this walk is in one */
    bool is_in_data;             /* of a git folder that has a shadow */
    bool has_failed;
};

/* What a folder inherits. A changed git folder is suspect throughout, since an earlier sandbox may have
 * prepared its contents while it was an ordinary folder. */
static char in_git_folder;
static char in_changed_git_folder;

/* No program can set this time back. */
static bool has_changed(const struct sweep *sweep, const struct folder *folder, const char *name) {
    struct stat status;
    return fstatat(folder->descriptor, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           (status.st_ctim.tv_sec > sweep->since.tv_sec ||
            (status.st_ctim.tv_sec == sweep->since.tv_sec && status.st_ctim.tv_nsec >= sweep->since.tv_nsec));
}

static bool has_any_change(const struct sweep *sweep, const struct folder *folder) {
    bool has_change = folder->inherited == &in_changed_git_folder || has_changed(sweep, folder, ".");
    vector_each (entry, &folder->entries)
        has_change = has_change || has_changed(sweep, folder, entry->name);
    return has_change;
}

/* The settings and hooks of a shadow's part never come out. */
static bool is_part(const struct sweep *sweep, struct slice path) {
    if (sweep->shadow)
        vector_each (part, &sweep->shadow->parts)
            if (slice_equals(slice_of(part->path), path))
                return true;
    return false;
}

static const struct shadow *find_shadow(const struct sweep *sweep, const struct folder *folder) {
    struct stat here;
    struct stat there;
    if (entries_find(&folder->entries, "HEAD") && fstat(folder->descriptor, &here) == 0)
        vector_each (shadow, &sweep->mount->shadows)
            if (fstat((*shadow)->real, &there) == 0 && file_is_same(&here, &there))
                return *shadow;
    return NULL;
}

static void sweep_in_git_folder(const struct sweep *sweep, struct suspect *suspect) {
    const struct folder *folder = suspect->folder;
    const char *name = strrchr(folder->path, '/');
    bool is_hooks = name && strcmp(name, "/hooks") == 0;
    bool is_state = name && name_is_listed(git_state_folders, name + 1);
    if (is_hooks && is_part(sweep, (struct slice){folder->path, (size_t)(name - folder->path)}))
        return;
    vector_each (entry, &folder->entries)
        if (entry->type == DT_LNK &&
            (folder->inherited == &in_changed_git_folder || has_changed(sweep, folder, entry->name)))
            defuse_link(suspect, entry->name);
    if ((!is_hooks && !is_state) || !folder_has(folder->descriptor, "../HEAD") ||
        !has_any_change(sweep, folder))
        return;
    if (is_hooks)
        defuse_hooks(suspect);
    else
        defuse_state(suspect);
}

/* Those that were there at the start were read-only. */
static void sweep_project_settings(const struct sweep *sweep, struct suspect *suspect) {
    AUTO_ARENA struct arena arena = {0};
    const struct folder *folder = suspect->folder;
    if (folder->path[0] && (!entries_find(&folder->entries, ".git") ||
                            !covers_have(sweep->mount, arena_format(&arena, "%s/.git", folder->path))))
        return;
    vector_each (entry, &folder->entries) {
        if (!name_is_listed(project_settings, entry->name))
            continue;
        AUTO_CLOSE int inner = folder_open(folder->descriptor, entry->name);
        bool is_empty = inner >= 0 && !folder_list(&arena, inner).count;
        if (!is_empty && !covers_have(sweep->mount, arena_format(&arena, "%s/%s", folder->path, entry->name)))
            defuse_by_renaming(suspect, entry->name);
    }
}

static void sweep_awaited(const struct sweep *sweep, struct suspect *suspect) {
    vector_each (path, &sweep->mount->awaited) {
        struct slice rest = slice_of(path_below(suspect->path, *path));
        struct slice name = slice_take_word(&rest, "/");
        vector_each (entry, &suspect->folder->entries)
            if (slice_equals(slice_of(entry->name), name) &&
                (!rest.length ||
                 (entry->type == DT_LNK && has_changed(sweep, suspect->folder, entry->name))) &&
                folder_has(suspect->folder->descriptor, entry->name))
                defuse_by_renaming(suspect, entry->name);
    }
}

struct link_search {
    const struct sweep *sweep;
    bool has_old_link;
};

static void find_old_link(struct folder *folder, void *context) {
    struct link_search *search = context;
    vector_each (entry, &folder->entries) {
        search->has_old_link |= entry->type == DT_LNK && !has_changed(search->sweep, folder, entry->name);
        entry->is_skipped = search->has_old_link;
    }
}

/* Three names make any folder a git folder, and defusing it would then cost the user the links in it, even in
 * parts that the sandbox could not write. */
static bool holds_users_files(const struct sweep *sweep, const struct folder *folder) {
    if (sweep->shadow || folder->inherited == &in_changed_git_folder)
        return false;
    struct link_search search = {sweep};
    return entries_find(&folder->entries, ".git") ||
           !folder_walk(folder->descriptor, ".", find_old_link, &search) || search.has_old_link;
}

static bool walk(struct sweep sweep, int parent, const char *name);

/* Of the real folder, only the data was within reach. */
static bool sweep_shadowed(const struct sweep *sweep, const struct shadow *shadow) {
    bool is_whole =
        walk((struct sweep){sweep->mount, sweep->since, shadow->path, shadow}, shadow->real, shadow->name);
    vector_each (part, &shadow->parts) {
        AUTO_CLOSE int real = shadow_open(shadow->real, part->path);
        for (const char *const *name = git_data_folders; *name; name++) {
            AUTO_FREE char *base = memory_format("%s%s/%s", shadow->path, part->path, *name);
            is_whole &=
                walk((struct sweep){sweep->mount, sweep->since, base, .is_in_data = true}, real, *name);
        }
    }
    return is_whole;
}

static void visit(struct folder *folder, void *context) {
    struct sweep *sweep = context;
    const struct shadow *shadow = find_shadow(sweep, folder);
    if (shadow) {
        sweep->has_failed |= !sweep_shadowed(sweep, shadow);
        vector_each (entry, &folder->entries)
            entry->is_skipped = true;
        return;
    }
    AUTO_FREE char *path = memory_format("%s%s", sweep->base, folder->path);
    struct suspect suspect = {sweep->mount->source, path, folder};
    bool is_git = git_is_folder(&folder->entries);
    bool is_changed_git = is_git && has_any_change(sweep, folder);
    if (is_changed_git && holds_users_files(sweep, folder)) {
        defuse_by_renaming(&suspect, "HEAD");
        is_git = is_changed_git = false;
    }
    if (is_git && !is_changed_git && !sweep->shadow)
        defuse_orphan(&suspect);
    if (is_changed_git || sweep->shadow)
        folder->inherited = &in_changed_git_folder;
    else if (!folder->inherited && (is_git || sweep->is_in_data))
        folder->inherited = &in_git_folder;
    if (folder->inherited)
        sweep_in_git_folder(sweep, &suspect);
    if (is_changed_git && !is_part(sweep, slice_of(folder->path)))
        defuse_git_folder(&suspect);
    if (!sweep->shadow && !sweep->is_in_data && !sweep->mount->is_home) {
        sweep_project_settings(sweep, &suspect);
        sweep_awaited(sweep, &suspect);
    }
    sweep->has_failed |= suspect.has_failed;
}

static bool walk(struct sweep sweep, int parent, const char *name) {
    return folder_walk(parent, name, visit, &sweep) && !sweep.has_failed;
}

bool sweep_mount(const struct mount *mount, struct timespec since) {
    return walk((struct sweep){mount, since, mount->source}, mount->folder, ".");
}
