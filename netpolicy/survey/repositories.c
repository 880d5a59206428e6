#include "netpolicy/survey/repositories.h"

#include "base/file.h"
#include "netpolicy/git/index.h"
#include "netpolicy/git/layout.h"
#include "netpolicy/git/obeyed.h"
#include "netpolicy/guards/hazards.h"
#include "netpolicy/host/stamps.h"
#include "netpolicy/host/trace.h"
#include "netpolicy/mounts/covers.h"
#include "netpolicy/survey/cover_plan.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    GITS_AT_ONCE = 8,
    ALTERNATE_DEPTH_LIMIT = 5, /* git's own */
};

/* `path` is canonical. */
static void hide_credentials(struct survey *survey, const char *path) {
    struct arena *arena = survey->arena;
    AUTO_BUFFER struct buffer after = {0};
    git_config config = git_config_read(arena, AT_FDCWD, path);
    if (!git_config_has_credentials(arena, &config))
        return;
    config = git_config_without_credentials(arena, &config);
    git_config_write(&config, &after);
    vector_each (mount, &survey->mounts->user) {
        const char *below = path_below(mount->source, path);
        if (below && below[0] && !mount->is_home)
            covers_add(arena, mount,
                       (struct cover){.kind = COVER_STAND_IN,
                                      .path = below,
                                      .content = slice_of(arena_format(arena, "%s", buffer_string(&after))),
                                      .lacks_credentials = true,
                                      .is_git_settings = true,
                                      .may_move = true,
                                      .may_remove = path_is_in_dependencies(below)});
    }
}

/* Copies of the settings, such as config.bak, have the same credentials. */
static void hide_secrets(const struct findings *findings, const struct folder *folder, const char *path) {
    struct arena *arena = findings->survey->arena;
    vector_each (entry, &folder->entries) {
        if (strncmp(entry->name, "config", strlen("config")) == 0 &&
            !slice_ends_with(slice_of(entry->name), SLICE(".lock")))
            hide_credentials(findings->survey, path_absolute(arena, path, entry->name));
        else if (name_is_listed(git_credential_stores, entry->name) && !findings->mount->is_home)
            covers_add_resolved(arena, findings->mount, path_absolute(arena, path, entry->name),
                                COVER_STAND_IN);
    }
}

/* A package manager must be able to remove what it has cloned, so such a repository is only swept. */
static bool is_guarded(const struct mount *mount, const struct folder *folder) {
    return mount->kind == MOUNT_WRITABLE && !mount->is_home && !path_is_in_dependencies(folder->path);
}

static bool is_in_gated_folder(const struct mount *mount, const struct folder *folder) {
    vector_each (cover, &mount->covers)
        if (cover->kind == COVER_GATE_GIT && path_below(cover->path, folder->path))
            return true;
    return false;
}

void repositories_note_git_folder(struct findings *findings, const struct folder *folder) {
    struct arena *arena = findings->survey->arena;
    struct mount *mount = findings->mount;
    const char *path = arena_format(arena, "%s%s", mount->source, folder->path);
    bool is_checkouts = slice_ends_with(slice_of(folder->path), SLICE("/.git"));
    findings->survey->has_repository |= !mount->is_home;
    hide_secrets(findings, folder, path);
    if (mount->kind != MOUNT_WRITABLE || !git_is_folder(&folder->entries) ||
        is_in_gated_folder(mount, folder))
        return;
    /* A folder in a checkout that only looks like a git folder is most likely test data, so it gets no gate
     * and is only swept. */
    if (!is_guarded(mount, folder) || entries_find(&folder->entries, ".git") ||
        (folder->inherited && !is_checkouts)) {
        string_vector hazards = hazards_find(arena, folder->descriptor, path, mount->source);
        vector_each (stamp, &hazards)
            findings_add_fact(findings, (struct fact){.kind = FACT_STAMP, .text = slice_of(*stamp)});
        return;
    }
    covers_add(arena, mount, (struct cover){.kind = COVER_GATE_GIT, .path = folder->path});
    findings_add_fact(
        findings,
        (struct fact){.kind = FACT_STAMP, .text = slice_of(hazards_excuse_gated(arena, folder->descriptor))});
    if (!is_checkouts)
        vector_push(arena, &findings->bare_repositories, path);
}

static struct checkout *add_checkout(struct findings *findings, const char *path) {
    struct arena *arena = findings->survey->arena;
    struct checkout *checkout = arena_new(arena, sizeof *checkout);
    checkout->path = path;
    checkout->git_folder = git_folder_of(arena, path);
    findings->survey->has_repository |= checkout->git_folder != NULL;
    vector_push(arena, &findings->checkouts, checkout);
    return checkout;
}

struct checkout *repositories_note_checkout(struct findings *findings, const struct folder *folder) {
    struct arena *arena = findings->survey->arena;
    struct checkout *checkout =
        add_checkout(findings, arena_format(arena, "%s%s", findings->mount->source, folder->path));
    if (findings->mount->kind != MOUNT_WRITABLE)
        return checkout;
    checkout->is_guarded = is_guarded(findings->mount, folder) && checkout->git_folder;
    if (entries_find(&folder->entries, ".git")->type == DT_DIR)
        return checkout;
    findings_add_fact(
        findings,
        (struct fact){.kind = FACT_STAMP,
                      .text = slice_of(hazards_excuse_pointer(arena, folder->descriptor, checkout->path))});
    if (checkout->is_guarded) {
        bool is_link = entries_find(&folder->entries, ".git")->type == DT_LNK;
        covers_add(arena, findings->mount,
                   (struct cover){.kind = is_link ? COVER_PIN : COVER_READ_ONLY,
                                  .path = arena_format(arena, "%s/.git", folder->path)});
    }
    return checkout;
}

struct checkout *repositories_note_enclosing(struct findings *findings) {
    struct arena *arena = findings->survey->arena;
    const char *path = findings->mount->source;
    if (folder_has(AT_FDCWD, path_absolute(arena, path, ".git")))
        return NULL;
    while (strcmp(path, "/") != 0 && !folder_has(AT_FDCWD, path_absolute(arena, path, ".git")))
        path = path_parent(arena, path);
    struct checkout *checkout = strcmp(path, "/") == 0 ? NULL : add_checkout(findings, path);
    if (checkout)
        checkout->is_guarded = checkout->git_folder != NULL;
    return checkout;
}

static void protect(struct survey *survey, const char *path, struct cover cover) {
    struct trace trace = trace_path(survey->arena, path);
    cover_plan_protect(survey, &trace, cover);
}

static void protect_obeyed(struct survey *survey, const struct obeyed_path *obeyed) {
    AUTO_FREE char *resolved = obeyed->kind == OBEYED_SETTINGS ? realpath(obeyed->path, NULL) : NULL;
    if (resolved)
        hide_credentials(survey, resolved);
    protect(survey, obeyed->path,
            (struct cover){.kind = obeyed->kind == OBEYED_HOOKS ? COVER_GATE_SETTINGS : COVER_READ_ONLY,
                           .is_obeyed = true,
                           .is_git_settings = obeyed->kind == OBEYED_SETTINGS,
                           .needs_place = true});
}

void repositories_guard_global_settings(struct survey *survey) {
    obeyed_vector paths = git_obeyed_paths(survey->arena, NULL, "/dev/null"); /* stands for any checkout */
    vector_each (obeyed, &paths) {
        if (obeyed->relative) {
            facts_add(survey->arena, &survey->facts,
                      (struct fact){.kind = FACT_RELATIVE, .path = obeyed->relative, .number = 1});
        } else {
            protect_obeyed(survey, obeyed);
            vector_push(survey->arena, &survey->global_git_paths, obeyed->path);
        }
    }
}

static void guard_obeyed(const struct findings *findings, const char *git_folder, const char *checkout) {
    struct survey *survey = findings->survey;
    obeyed_vector paths = git_obeyed_paths(survey->arena, git_folder, checkout);
    vector_each (obeyed, &paths) {
        if (strings_have(&survey->global_git_paths, obeyed->path))
            continue;
        protect_obeyed(survey, obeyed);
        if (obeyed->kind == OBEYED_SETTINGS)
            findings_add_fact(findings, (struct fact){.kind = FACT_READABLE, .path = obeyed->path});
        if (obeyed->relative && !facts_find(&survey->facts, FACT_RELATIVE, obeyed->relative))
            findings_add_fact(findings, (struct fact){.kind = FACT_RELATIVE, .path = obeyed->relative});
    }
}

static void note_submodule_place(const struct findings *findings, const char *path, const char *name) {
    struct arena *arena = findings->survey->arena;
    const char *stamp = stamp_take(arena, AT_FDCWD, path_absolute(arena, path, name), STAMP_IDENTITY);
    findings_add_fact(
        findings,
        (struct fact){.kind = FACT_SUBMODULE, .path = path, .text = slice_of(stamp), .number = name[1] != 0});
}

struct submodule_search {
    const struct findings *findings;
    const struct checkout *checkout;
};

/* An empty submodule's place is made read-only, since the host's `git status` would run in a repository that
 * the sandbox put there. */
static void guard_submodule(const struct index_entry *entry, void *context) {
    const struct submodule_search *search = context;
    struct survey *survey = search->findings->survey;
    if (!entry->is_submodule || !entry->path.length)
        return;
    const char *path =
        arena_format(survey->arena, "%s/%.*s", search->checkout->path, SLICE_ARGS(entry->path));
    vector_each (other, &search->findings->checkouts)
        if ((*other)->is_guarded && strcmp((*other)->path, path) == 0)
            return;
    protect(survey, path, (struct cover){.kind = COVER_READ_ONLY, .needs_place = true});
    note_submodule_place(search->findings, path, ".");
}

/* A split index keeps most of its entries in another file. */
static void guard_submodules(const struct findings *findings, const struct checkout *checkout,
                             const char *common) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int folder = folder_open(AT_FDCWD, checkout->git_folder);
    git_config config = git_config_read(&arena, AT_FDCWD, path_absolute(&arena, common, "config"));
    entry_vector entries = folder_list(&arena, folder);
    vector_each (entry, &entries) {
        AUTO_BUFFER struct buffer index = {0};
        if ((strcmp(entry->name, "index") == 0 ||
             strncmp(entry->name, "sharedindex.", strlen("sharedindex.")) == 0) &&
            folder_read_file(folder, entry->name, GIT_INDEX_SIZE_LIMIT, &index))
            git_index_read(buffer_slice(&index), git_hash_size(&config), guard_submodule,
                           &(struct submodule_search){findings, checkout});
    }
}

static void note_object_stores(const struct findings *findings, const char *objects, unsigned depth) {
    struct arena *arena = findings->survey->arena;
    AUTO_BUFFER struct buffer list = {0};
    if (depth == ALTERNATE_DEPTH_LIMIT || facts_find(&findings->survey->facts, FACT_READABLE, objects))
        return;
    findings_add_fact(findings, (struct fact){.kind = FACT_READABLE, .path = objects});
    folder_read_file(AT_FDCWD, path_absolute(arena, objects, "info/alternates"), PATH_MAX, &list);
    for (struct slice rest = buffer_slice(&list), line; (line = slice_take_word(&rest, "\n")).length;)
        note_object_stores(findings, path_absolute(arena, objects, arena_copy(arena, line.data, line.length)),
                           depth + 1);
}

static void note_tips(const struct findings *findings, const struct checkout *repositories, size_t count) {
    struct git_run runs[GITS_AT_ONCE];
    struct error unheeded; /* a repository with no commits has no tips */
    for (size_t i = 0; i < count; i++) {
        struct git_call call = findings_call_git(findings, &repositories[i], GIT_WORDS("show-ref", "--head"));
        git_start(&runs[i], &call, &unheeded);
    }
    for (size_t i = 0; i < count; i++) {
        AUTO_BUFFER struct buffer tips = {0};
        const char *common = git_common_folder(findings->survey->arena, repositories[i].git_folder);
        findings_add_fact(findings, (struct fact){.kind = FACT_READABLE, .path = common});
        note_object_stores(findings, path_absolute(findings->survey->arena, common, "objects"), 0);
        if (runs[i].capture.pid && git_finish(&runs[i], &tips, &unheeded))
            findings_add_fact(findings, (struct fact){.kind = FACT_TIPS,
                                                      .path = repositories[i].git_folder,
                                                      .text = buffer_slice(&tips),
                                                      .number = common != repositories[i].git_folder});
    }
}

void repositories_guard(const struct findings *findings) {
    struct arena *arena = findings->survey->arena;
    VECTOR(struct checkout) repositories = {0};
    vector_each (item, &findings->checkouts) {
        const struct checkout *checkout = *item;
        /* The files that its settings include may hold credentials. */
        if (findings->mount->kind != MOUNT_WRITABLE) {
            if (checkout->git_folder)
                guard_obeyed(findings, checkout->git_folder, checkout->path);
            continue;
        }
        if (!checkout->is_guarded)
            continue;
        findings_add_fact(findings, (struct fact){.kind = FACT_CHECKOUT,
                                                  .path = checkout->path,
                                                  .text = slice_of(checkout->git_folder)});
        note_submodule_place(findings, checkout->path, ".git");
        guard_submodules(findings, checkout, git_common_folder(arena, checkout->git_folder));
        guard_obeyed(findings, checkout->git_folder, checkout->path);
        vector_push(arena, &repositories, *checkout);
    }
    vector_each (path, &findings->bare_repositories) {
        guard_obeyed(findings, *path, NULL);
        vector_push(arena, &repositories, ((struct checkout){*path, *path}));
    }
    for (size_t i = 0; i < repositories.count; i += GITS_AT_ONCE)
        note_tips(findings, repositories.items + i,
                  repositories.count - i < GITS_AT_ONCE ? repositories.count - i : GITS_AT_ONCE);
}
