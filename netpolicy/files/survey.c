#include "netpolicy/files/survey.h"

#include "base/file.h"
#include "netpolicy/files/covers.h"
#include "netpolicy/files/hidden.h"
#include "netpolicy/git/guard.h"
#include "netpolicy/git/shadow.h"
#include "netpolicy/git/sweep.h"

#include <fcntl.h>
#include <sys/fsuid.h>
#include <time.h>
#include <unistd.h>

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

/* A folder in a checkout that only looks like one is some test's data. */
static bool is_git_folder(const struct folder *folder) {
    return git_is_folder(&folder->entries) && !entries_find(&folder->entries, ".git") &&
           (!folder->inherited || slice_ends_with(slice_of(folder->path), SLICE("/.git")) ||
            strstr(folder->path, "/.git/"));
}

/* The walk goes on in a git folder, since an earlier sandbox could have moved a folder with keys into one. */
static bool is_in_shadowed_folder(const struct mount *mount, const struct folder *folder) {
    const struct shadow *latest =
        mount->shadows.count ? mount->shadows.items[mount->shadows.count - 1] : NULL;
    const char *below = latest ? latest->path + strlen(mount->source) : NULL;
    return below && (!below[0] || path_below(below, folder->path));
}

static void survey_entry(struct survey *survey, const struct folder *folder, const struct entry *entry,
                         bool is_shadowed) {
    struct arena *arena = survey->plan->arena;
    struct mount *mount = survey->mount;
    bool is_special = entry->type == DT_SOCK || entry->type == DT_FIFO;
    bool is_env_file = entry->name[0] == '.' && entry->type != DT_DIR && name_is_env_file(entry->name);
    bool is_setting = mount->kind == MOUNT_WRITABLE && !is_shadowed &&
                      name_is_listed(project_settings, entry->name) &&
                      !strstr(folder->path, "/node_modules/");
    if (!is_special && !is_env_file && !is_setting)
        return;
    const char *path = arena_format(arena, "%s%s/%s", mount->source, folder->path, entry->name);
    const char *below = path + strlen(mount->source);
    if (is_setting && entry->type == DT_LNK)
        covers_add(arena, mount, (struct cover){COVER_PIN, below});
    if (is_special)
        covers_add(arena, mount, (struct cover){COVER_STAND_IN, below, .may_move = true});
    else if (is_setting)
        covers_add_resolved(arena, mount, path, COVER_READ_ONLY);
    else
        vector_push(arena, &survey->env_files,
                    ((struct env_file){path, folder->inherited, entry->type == DT_LNK}));
}

static void visit(struct folder *folder, void *context) {
    struct survey *survey = context;
    bool is_shadowed = is_in_shadowed_folder(survey->mount, folder);
    if (!is_shadowed && is_git_folder(folder))
        survey->has_failed |= !guard_git_folder(survey->plan, survey->mount, folder, survey->error);
    else if (!is_shadowed && entries_find(&folder->entries, ".git"))
        folder->inherited = guard_checkout(survey->plan->arena, survey->mount, folder);
    is_shadowed = is_in_shadowed_folder(survey->mount, folder);
    vector_each (entry, &folder->entries)
        survey_entry(survey, folder, entry, is_shadowed);
}

static void cover_env_files(struct survey *survey) {
    struct arena *arena = survey->plan->arena;
    struct mount *mount = survey->mount;
    env_files_find_committed(arena, &survey->env_files);
    vector_each (file, &survey->env_files) {
        if (file->is_link)
            covers_add_resolved(arena, mount, file->path, COVER_STAND_IN);
        else if (!file->is_committed)
            covers_add(arena, mount,
                       (struct cover){COVER_STAND_IN, file->path + strlen(mount->source), .may_move = true});
    }
}

static bool survey_mount(struct plan *plan, struct mount *mount, struct error *error) {
    AUTO_CLOSE int top = open(mount->source, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat opened;
    if (fstat(top, &opened) < 0 || !file_is_same(&opened, &mount->status))
        return fail(error, "cannot mount %s: it was replaced after it was checked", mount->source);
    struct survey survey = {plan, mount, .error = error};
    survey_act_as_owner(plan, mount);
    /* What is in its own home is the sandbox's to read. It is still swept: a .git file could lead there. */
    bool is_whole = mount->is_home || folder_walk(top, ".", visit, &survey);
    survey_act_as_owner(plan, NULL);
    if (mount->kind == MOUNT_WRITABLE)
        mount->folder = descriptor_take(&top);
    if (survey.has_failed)
        return false;
    if (!is_whole)
        return fail(error, "cannot look through %s: its folders nest too deep", mount->source);
    cover_env_files(&survey);
    return true;
}

bool survey_mounts(struct plan *plan, struct error *error) {
    clock_gettime(CLOCK_REALTIME_COARSE, &plan->started); /* as files are stamped */
    vector_each (mount, &plan->user_mounts)
        if (S_ISDIR(mount->status.st_mode) && !survey_mount(plan, mount, error))
            return false;
    return hidden_paths_cover(plan, error);
}
