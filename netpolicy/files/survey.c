#include "netpolicy/files/survey.h"

#include "base/file.h"
#include "conf/locations.h"
#include "netpolicy/files/covers.h"
#include "netpolicy/files/env_files.h"
#include "netpolicy/git/index.h"
#include "netpolicy/git/layout.h"
#include "netpolicy/git/shadow.h"
#include "netpolicy/git/sweep.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <time.h>
#include <unistd.h>

/* In a home folder: the first hold credentials, and shells and git run what the second say. */
static const char *const credential_paths[] = {".ssh",
                                               ".gnupg",
                                               ".aws",
                                               ".azure",
                                               ".kube",
                                               ".docker",
                                               ".netrc",
                                               ".git-credentials",
                                               ".npmrc",
                                               ".pypirc",
                                               ".vault-token",
                                               ".password-store",
                                               ".config/gh",
                                               ".config/gcloud",
                                               ".config/git/credentials",
                                               ".local/share/keyrings",
                                               ".cargo/credentials.toml",
                                               ".claude/.credentials.json",
                                               ".codex/auth.json",
                                               ".cache/huggingface/token",
                                               NULL};
static const char *const startup_paths[] = {
    ".gitconfig", ".config/git", ".profile",  ".bashrc",      ".bash_profile",   ".bash_login",
    ".zshrc",     ".zshenv",     ".zprofile", ".config/fish", ".config/systemd", ".config/autostart",
    NULL};

struct survey {
    struct plan *plan;
    struct mount *mount;
    env_file_vector env_files;
    struct error *error;
    bool has_failed;
};

void survey_act_as_owner(const struct plan *plan, const struct mount *mount) {
    if (!plan->is_started_by_root)
        return;
    setfsgid(mount ? mount->status.st_gid : getegid());
    setfsuid(mount ? mount->status.st_uid : 0);
}

/* What the path leads to, if that is in the mount but is not all of it. */
static bool cover_resolved(const struct survey *survey, const char *path, enum cover_kind kind) {
    AUTO_FREE char *resolved = realpath(path, NULL);
    const char *below = resolved ? path_below(survey->mount->source, resolved) : NULL;
    if (below && below[0] && (kind == COVER_STAND_IN || survey->mount->kind == MOUNT_WRITABLE))
        covers_add(survey->plan->arena, survey->mount, (struct cover){kind, below});
    return below != NULL;
}

static void cover_entry(const struct survey *survey, const struct folder *folder, const struct entry *entry,
                        enum cover_kind kind) {
    AUTO_FREE char *path = memory_format("%s%s/%s", survey->mount->source, folder->path, entry->name);
    if (entry->type == DT_LNK)
        covers_add(survey->plan->arena, survey->mount,
                   (struct cover){COVER_PIN, path + strlen(survey->mount->source)});
    cover_resolved(survey, path, kind);
}

static void hide_git_credentials(const struct survey *survey, const struct folder *folder) {
    struct arena *arena = survey->plan->arena;
    AUTO_BUFFER struct buffer before = {.is_secret = true};
    AUTO_BUFFER struct buffer after = {0};
    git_config config = git_config_read(arena, folder->descriptor, "config");
    git_config_write(&config, &before);
    config = git_config_without_credentials(arena, &config);
    git_config_write(&config, &after);
    if (buffer_length(&before) != buffer_length(&after))
        covers_add(arena, survey->mount,
                   (struct cover){COVER_STAND_IN, arena_format(arena, "%s/config", folder->path),
                                  arena_format(arena, "%s", buffer_string(&after))});
}

static void guard_git_folder(struct survey *survey, struct folder *folder) {
    struct arena *arena = survey->plan->arena;
    struct mount *mount = survey->mount;
    bool is_writable =
        mount->kind == MOUNT_WRITABLE && faccessat(folder->descriptor, ".", W_OK, AT_EACCESS) == 0;
    vector_each (entry, &folder->entries)
        entry->is_skipped = is_writable || strcmp(entry->name, "modules") != 0;
    if (!is_writable) {
        if (mount->kind == MOUNT_WRITABLE)
            covers_add(arena, mount, (struct cover){COVER_READ_ONLY, folder->path});
        hide_git_credentials(survey, folder);
        return;
    }
    struct shadow *shadow = arena_new(arena, sizeof *shadow);
    *shadow = (struct shadow){arena,
                              arena_format(arena, SHADOW_PREFIX "%s-%td", survey->plan->id,
                                           mount - survey->plan->user_mounts.items),
                              arena_format(arena, "%s%s", mount->source, folder->path),
                              folder_open(folder->descriptor, "."), -1};
    vector_push(arena, &mount->shadows, shadow);
    if (!shadow_make(shadow, mount, folder->path)) {
        error_set(survey->error, "cannot copy the git folder %s for the sandbox: %m", shadow->path);
        survey->has_failed = true;
    }
}

struct checkout_survey {
    const struct survey *survey;
    const char *path;
};

/* A repository that the sandbox put in one that is not checked out would be run in by the host's `git
 * status`. */
static void guard_empty_submodule(const struct index_entry *entry, void *context) {
    const struct checkout_survey *checkout = context;
    if (!entry->is_submodule)
        return;
    AUTO_FREE char *path = memory_format("%s/%.*s", checkout->path, SLICE_ARGS(entry->path));
    AUTO_FREE char *git = memory_format("%s/.git", path);
    if (!folder_has(AT_FDCWD, git))
        cover_resolved(checkout->survey, path, COVER_READ_ONLY);
}

/* Files in the checkout that the repository's settings make git run or obey. */
static void guard_named_files(const struct survey *survey, const char *path, const char *git,
                              const git_config *config) {
    struct arena *arena = survey->plan->arena;
    vector_each (setting, config) {
        bool is_include =
            git_setting_is(setting, "include.path") || git_setting_is(setting, "includeif.*.path");
        if (setting->value && (is_include || git_setting_is(setting, "core.hookspath") ||
                               git_setting_is(setting, "core.fsmonitor")))
            cover_resolved(survey, path_absolute(arena, is_include ? git : path, setting->value),
                           COVER_READ_ONLY);
    }
    const char *hooks_path = path_absolute(arena, git, "hooks");
    AUTO_CLOSE int hooks = open(hooks_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    entry_vector entries = folder_list(arena, hooks);
    vector_each (entry, &entries) {
        AUTO_FREE char *resolved = realpath(path_absolute(arena, hooks_path, entry->name), NULL);
        if (resolved && !path_below(git, resolved))
            cover_resolved(survey, resolved, COVER_READ_ONLY);
    }
}

static struct checkout *visit_checkout(const struct survey *survey, const struct folder *folder,
                                       const struct entry *dot_git) {
    struct arena *arena = survey->plan->arena;
    struct checkout *checkout = arena_new(arena, sizeof *checkout);
    checkout->path = arena_format(arena, "%s%s", survey->mount->source, folder->path);
    const char *git = dot_git->type == DT_REG ? git_follow_file(arena, checkout->path, ".git")
                                              : path_absolute(arena, checkout->path, ".git");
    if (dot_git->type == DT_REG)
        cover_entry(survey, folder, dot_git, COVER_READ_ONLY);
    else if (dot_git->type == DT_LNK)
        covers_add(arena, survey->mount,
                   (struct cover){COVER_PIN, arena_format(arena, "%s/.git", folder->path)});
    if (!git)
        return checkout;
    const char *common = git_follow_file(arena, git, "commondir");
    git_config config =
        git_config_read(arena, AT_FDCWD, path_absolute(arena, common ? common : git, "config"));
    checkout->index = path_absolute(arena, git, "index");
    checkout->hash_size = git_hash_size(&config);
    if (survey->mount->kind != MOUNT_WRITABLE)
        return checkout;
    AUTO_BUFFER struct buffer index = {0};
    if (folder_read_file(AT_FDCWD, checkout->index, GIT_INDEX_SIZE_LIMIT, &index))
        git_index_read(buffer_slice(&index), checkout->hash_size, guard_empty_submodule,
                       &(struct checkout_survey){survey, checkout->path});
    guard_named_files(survey, checkout->path, common ? common : git, &config);
    return checkout;
}

static void visit(struct folder *folder, void *context) {
    struct survey *survey = context;
    struct arena *arena = survey->plan->arena;
    /* One inside a checkout, under another name, is some test's data. */
    if (git_is_folder(&folder->entries) &&
        (!folder->inherited || slice_ends_with(slice_of(folder->path), SLICE("/.git")) ||
         strstr(folder->path, "/.git/"))) {
        guard_git_folder(survey, folder);
        return;
    }
    const struct entry *dot_git = entries_find(&folder->entries, ".git");
    if (dot_git)
        folder->inherited = visit_checkout(survey, folder, dot_git);
    vector_each (entry, &folder->entries) {
        if (entry->type == DT_SOCK || entry->type == DT_FIFO)
            covers_add(arena, survey->mount,
                       (struct cover){COVER_STAND_IN, arena_format(arena, "%s/%s", folder->path, entry->name),
                                      .may_move = true});
        else if (entry->name[0] == '.' && entry->type != DT_DIR && env_file_has_name(entry->name))
            vector_push(arena, &survey->env_files,
                        ((struct env_file){
                            arena_format(arena, "%s%s/%s", survey->mount->source, folder->path, entry->name),
                            folder->inherited, entry->type == DT_LNK}));
        else if (survey->mount->kind == MOUNT_WRITABLE && name_is_listed(project_settings, entry->name) &&
                 !strstr(folder->path, "/node_modules/"))
            cover_entry(survey, folder, entry, COVER_READ_ONLY);
    }
}

static void cover_in_home(const struct survey *survey, const char *const *paths, enum cover_kind kind) {
    const char *home = location_home(survey->plan->arena);
    for (; home && *paths; paths++)
        cover_resolved(survey, path_absolute(survey->plan->arena, home, *paths), kind);
}

static bool survey_folder(struct survey *survey) {
    struct mount *mount = survey->mount;
    AUTO_CLOSE int top = open(mount->source, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat opened;
    if (fstat(top, &opened) < 0 || !file_is_same(&opened, &mount->status))
        return fail(survey->error, "cannot mount %s: it was replaced after it was checked", mount->source);
    survey_act_as_owner(survey->plan, mount);
    bool is_whole = folder_walk(top, visit, survey);
    survey_act_as_owner(survey->plan, NULL);
    if (mount->kind == MOUNT_WRITABLE)
        mount->folder = descriptor_take(&top);
    if (survey->has_failed)
        return false;
    if (!is_whole)
        return fail(survey->error, "cannot look through %s: its folders nest too deep", mount->source);

    env_files_find_committed(survey->plan->arena, &survey->env_files);
    vector_each (file, &survey->env_files) {
        if (file->is_link)
            cover_resolved(survey, file->path, COVER_STAND_IN);
        else if (!file->is_committed)
            covers_add(survey->plan->arena, mount,
                       (struct cover){COVER_STAND_IN, file->path + strlen(mount->source), .may_move = true});
    }
    return true;
}

static bool hide(const struct plan *plan, const char *path, struct error *error) {
    AUTO_FREE char *resolved = realpath(path, NULL);
    if (!resolved)
        return errno == ENOENT || fail(error, "cannot hide '%s': %m", path);
    vector_each (mount, &plan->user_mounts)
        if (path_below(resolved, mount->source))
            return fail(error, "cannot both hide '%s' and mount %s", path, mount->source);
    vector_each (mount, &plan->user_mounts)
        cover_resolved(&(struct survey){(struct plan *)plan, mount}, resolved, COVER_STAND_IN);
    vector_each (mount, &plan->system_mounts) {
        if (mount->kind == MOUNT_SYSTEM && strcmp(resolved, mount->source) == 0)
            return fail(error, "cannot hide '%s': every sandbox needs it", path);
        if (mount->kind == MOUNT_SYSTEM)
            cover_resolved(&(struct survey){(struct plan *)plan, mount}, resolved, COVER_STAND_IN);
    }
    return true;
}

bool survey_mounts(struct plan *plan, struct error *error) {
    clock_gettime(CLOCK_REALTIME_COARSE, &plan->started); /* as files are stamped */
    vector_each (mount, &plan->user_mounts) {
        struct survey survey = {plan, mount, .error = error};
        if (!S_ISDIR(mount->status.st_mode))
            continue;
        if (!mount->is_home && !survey_folder(&survey))
            return false;
        cover_in_home(&survey, startup_paths, COVER_READ_ONLY);
        cover_in_home(&survey, credential_paths, COVER_STAND_IN);
    }
    vector_each (path, &plan->settings.lists[WISH_HIDDEN])
        if (!hide(plan, *path, error))
            return false;
    return true;
}
