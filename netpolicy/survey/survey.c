#include "netpolicy/survey/survey.h"

#include "base/file.h"
#include "base/walk.h"
#include "netpolicy/git/layout.h"
#include "netpolicy/guards/aside.h"
#include "netpolicy/guards/env_marks.h"
#include "netpolicy/host/owner.h"
#include "netpolicy/host/stamps.h"
#include "netpolicy/mounts/covers.h"
#include "netpolicy/mounts/hidden.h"
#include "netpolicy/survey/agent_guards.h"
#include "netpolicy/survey/cover_plan.h"
#include "netpolicy/survey/env_files.h"
#include "netpolicy/survey/repositories.h"
#include "netpolicy/survey/unrestored.h"

#include <fcntl.h>
#include <unistd.h>

/* In a mount, root may do only what the mount's owner may, since those are the rights of the sandbox. */
static void act_as_owner(const struct survey *survey, const struct mount *mount) {
    if (survey->is_started_by_root)
        owner_act_as((struct identity){mount->status.st_uid, mount->status.st_gid});
}

static void act_as_caller(const struct survey *survey) {
    if (survey->is_started_by_root)
        owner_act_as_root();
}

struct search {
    struct findings *findings;
    const struct checkout *enclosing; /* or NULL */
};

static void note_stamp(const struct findings *findings, const char *stamp) {
    if (findings->mount->kind == MOUNT_WRITABLE)
        findings_add_fact(findings, (struct fact){.kind = FACT_STAMP, .text = slice_of(stamp)});
}

static void survey_entry(const struct search *search, const struct folder *folder,
                         const struct entry *entry) {
    struct findings *findings = search->findings;
    struct arena *arena = findings->survey->arena;
    struct finding finding = {.type = entry->type,
                              .checkout = folder->inherited ? folder->inherited : search->enclosing};
    if (entry->type == DT_SOCK || entry->type == DT_FIFO)
        finding.kind = FOUND_SOCKET;
    else if (entry->type != DT_DIR && name_is_env_file(entry->name) &&
             !env_file_is_marked(folder->descriptor, entry->name))
        finding.kind = FOUND_ENV_FILE;
    else if (findings->mount->kind == MOUNT_WRITABLE && name_is_project_settings(entry->name))
        finding.kind = FOUND_SETTINGS;
    else
        return;
    finding.path = arena_format(arena, "%s%s/%s", findings->mount->source, folder->path, entry->name);
    finding.is_nested = folder->path[0] && !entries_find(&folder->entries, ".git");
    vector_push(arena, &findings->items, finding);
    note_stamp(findings, stamp_take(arena, folder->descriptor, entry->name, STAMP_IDENTITY));
    if (finding.kind == FOUND_ENV_FILE)
        note_stamp(findings, env_file_place(arena, folder->descriptor, entry->name));
}

static bool is_subordinates(const struct survey *survey, const struct stat *status) {
    return status->st_uid - survey->image_ids.first.user < survey->image_ids.count;
}

/* The root of an image has power over the files of the caller's subordinate ids, such as a container's
 * volume. The caller has none, so neither this walk nor the sweeper could do its work among them. */
static void cover_subordinates(const struct findings *findings, const struct folder *folder) {
    vector_each (entry, &folder->entries) {
        struct stat status;
        if (entry->type != DT_DIR ||
            fstatat(folder->descriptor, entry->name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
            !is_subordinates(findings->survey, &status))
            continue;
        covers_add(findings->survey->arena, findings->mount,
                   (struct cover){.kind = COVER_STAND_IN,
                                  .path = arena_format(folder->arena, "%s/%s", folder->path, entry->name)});
        entry->is_skipped = true;
    }
}

/* The walk also goes through git folders, since an earlier sandbox could have moved a folder with keys into
 * one. Files in the sandbox's own home are not hidden from it. */
static void visit(struct folder *folder, void *context) {
    const struct search *search = context;
    if (search->findings->survey->image_ids.count)
        cover_subordinates(search->findings, folder);
    if (git_is_folder(&folder->entries) || entries_find(&folder->entries, "HEAD" ASIDE_ENDING))
        repositories_note_git_folder(search->findings, folder);
    if (entries_find(&folder->entries, ".git"))
        folder->inherited = repositories_note_checkout(search->findings, folder);
    if (!search->findings->mount->is_home)
        vector_each (entry, &folder->entries) {
            survey_entry(search, folder, entry);
            unrestored_note(search->findings, folder, entry);
        }
}

static void cover_settings(const struct findings *findings, const struct finding *settings) {
    struct arena *arena = findings->survey->arena;
    struct mount *mount = findings->mount;
    if (settings->type == DT_LNK)
        covers_add(arena, mount,
                   (struct cover){.kind = COVER_PIN, .path = path_below(mount->source, settings->path)});
    covers_add_resolved(arena, mount, settings->path, COVER_GATE_SETTINGS);
    if (settings->type == DT_DIR && slice_ends_with(slice_of(settings->path), SLICE("/.claude")))
        covers_add(arena, mount,
                   (struct cover){
                       .kind = COVER_OPENING,
                       .path = arena_format(arena, "%s/worktrees", path_below(mount->source, settings->path)),
                       .needs_place = true});
    if (settings->type != DT_DIR)
        findings_add_fact(findings, (struct fact){.kind = FACT_READ_ONLY, .path = settings->path});
}

static void cover_findings(const struct findings *findings) {
    struct mount *mount = findings->mount;
    vector_each (finding, &findings->items) {
        if (finding->kind == FOUND_ENV_FILE)
            env_file_cover(findings, finding);
        else if (finding->kind == FOUND_SOCKET)
            covers_add(findings->survey->arena, mount,
                       (struct cover){.kind = COVER_STAND_IN,
                                      .path = path_below(mount->source, finding->path),
                                      .may_move = true,
                                      .may_remove = finding->is_in_ignored_folder});
        else if (!finding->is_in_ignored_folder)
            cover_settings(findings, finding);
    }
}

static bool survey_mount(struct findings *findings, struct error *error) {
    struct survey *survey = findings->survey;
    struct mount *mount = findings->mount;
    AUTO_CLOSE int top = open(mount->source, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat opened;
    if (fstat(top, &opened) < 0 || !file_is_same(&opened, &mount->status))
        return fail(error, "cannot mount %s: it was replaced after it was checked", mount->source);
    if (is_subordinates(survey, &opened))
        return fail(error, "cannot mount %s with an image: it belongs to one of your subordinate ids",
                    mount->source);
    if (mount->kind == MOUNT_WRITABLE) {
        const char *owner =
            arena_format(survey->arena, "%u %u", survey->is_started_by_root ? opened.st_uid : geteuid(),
                         survey->is_started_by_root ? opened.st_gid : getegid());
        findings_add_fact(
            findings, (struct fact){.kind = FACT_MOUNT,
                                    .path = mount->source,
                                    .number = mount->is_home,
                                    .text = slice_of(stamp_take(survey->arena, top, "", STAMP_IDENTITY))});
        findings_add_fact(findings, (struct fact){.kind = FACT_OWNER, .text = slice_of(owner)});
    }
    struct search search = {.findings = findings,
                            .enclosing = mount->is_home ? NULL : repositories_note_enclosing(findings)};
    act_as_owner(survey, mount);
    bool is_whole = folder_walk(top, ".", visit, &search);
    act_as_caller(survey);
    if (!is_whole)
        return fail(error, "cannot look through %s: a folder in it cannot be read, or they nest too deep",
                    mount->source);
    if (mount->kind == MOUNT_WRITABLE)
        findings_mark_ignored(findings);
    if (!findings_mark_tracked(findings, error))
        return false;
    cover_findings(findings);
    return true;
}

/* A git program in a writable mount is not used, since the sandbox could replace it. */
static void choose_git(struct survey *survey) {
    vector_each (mount, &survey->mounts->user)
        if (mount->kind == MOUNT_WRITABLE && git_program() && path_below(mount->source, git_program()))
            git_program_set("/usr/bin/git");
}

bool survey_mounts(struct survey *survey, struct error *error) {
    VECTOR(struct findings) all = {0};
    choose_git(survey);
    if (survey->image)
        facts_add(survey->arena, &survey->facts, (struct fact){.kind = FACT_IMAGE, .path = survey->image});
    vector_each (mount, &survey->mounts->user)
        if (S_ISDIR(mount->status.st_mode) && !mount->is_agents_home)
            vector_push(survey->arena, &all, ((struct findings){.survey = survey, .mount = mount}));
    vector_each (findings, &all)
        if (!survey_mount(findings, error))
            return false;
    if (facts_find(&survey->facts, FACT_MOUNT, NULL)) {
        AUTO_CLOSE int device = open(FUSE_DEVICE, O_RDWR | O_CLOEXEC);
        survey->has_fuse = device >= 0;
    }
    if (all.count)
        repositories_guard_global_settings(survey);
    vector_each (findings, &all)
        repositories_guard(findings);
    agent_guards_plan(survey);
    bool is_planned = hidden_paths_cover(survey->arena, survey->mounts, survey->hidden, error);
    vector_each (findings, &all) {
        act_as_owner(survey, findings->mount);
        is_planned = is_planned && cover_plan_settle(findings, error);
        act_as_caller(survey);
    }
    return is_planned;
}
