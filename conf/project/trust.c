#include "conf/project/trust.h"

#include "base/file.h"
#include "base/walk.h"
#include "conf/model/locations.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define RECORD_HEAD "netpolicy trust 1\n"

/* With "" for the path, it is the store itself. NULL for a user without a home folder. */
static const char *record_path(struct arena *arena, const char *path) {
    const char *state = location_launcher_state(arena);
    return state ? arena_format(arena, "%s/trusted%s", state, path) : NULL;
}

static bool read_regular(struct arena *arena, const char *path, size_t limit, struct slice *content) {
    AUTO_BUFFER struct buffer text = {0};
    if (!folder_read_file(AT_FDCWD, path, limit, &text))
        return false;
    size_t length = buffer_length(&text);
    *content = (struct slice){arena_copy(arena, buffer_slice(&text).data, length), length};
    return true;
}

bool project_policy_read(struct arena *arena, const char *path, struct slice *content, struct error *error) {
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return fail(error, "%s must be a regular file, and no link", path);
    return read_regular(arena, path, PROJECT_POLICY_SIZE_LIMIT, content) ||
           (errno == EFBIG ? fail(error, "%s is over %d KiB", path, PROJECT_POLICY_SIZE_LIMIT / 1024)
                           : fail(error, "cannot read %s: %m", path));
}

bool project_policy_inspect(struct arena *arena, const char *path, struct project_policy *project,
                            struct error *error) {
    const char *record = record_path(arena, path);
    *project = (struct project_policy){.path = path};
    if (!record || !folder_has(AT_FDCWD, record)) {
        project->standing = folder_has(AT_FDCWD, path) ? STANDING_UNTRUSTED : STANDING_NONE;
        return true;
    }
    /* A record may have deny rules, so one that cannot be used is not passed over. */
    if (!read_regular(arena, record, PROJECT_POLICY_SIZE_LIMIT + strlen(RECORD_HEAD), &project->trusted))
        return fail(error, "cannot read %s, the record of what you trusted: %m", record);
    if (!slice_take_prefix(&project->trusted, SLICE(RECORD_HEAD)))
        return fail(
            error,
            "the record of your trust in %s is damaged, or from a later release; run `netpolicy trust "
            "--withdraw %s`",
            path, path);
    if (!project_policy_read(arena, path, &project->current, &(struct error){""}))
        project->standing = STANDING_MISSING;
    else
        project->standing =
            slice_equals(project->current, project->trusted) ? STANDING_TRUSTED : STANDING_CHANGED;
    return true;
}

bool project_policies_find(struct arena *arena, project_policy_vector *found, struct error *error) {
    AUTO_FREE char *working = getcwd(NULL, 0);
    const char *top = location_project();
    for (const char *folder = working; folder; folder = path_parent(arena, folder)) {
        struct project_policy project;
        const char *path = arena_format(arena, "%s/" PROJECT_POLICY_NAME, folder[1] ? folder : "");
        bool is_sound = project_policy_inspect(arena, path, &project, error);
        if (project.standing || !is_sound)
            vector_push(arena, found, project);
        if (!is_sound)
            return false;
        if (project.standing >= STANDING_TRUSTED || !top || strlen(folder) <= strlen(top))
            break;
    }
    return true;
}

void project_policies_apply(struct arena *arena, const project_policy_vector *found,
                            struct policy_source *source) {
    vector_each (project, found) {
        bool has_lapsed = project->standing != STANDING_TRUSTED;
        if (project->standing >= STANDING_TRUSTED)
            policy_source_add_layer(arena, source,
                                    (struct policy_layer){.name = has_lapsed ? PROJECT_POLICY_NAME
                                                                      " as last trusted"
                                                                             : project->path,
                                                          .path = project->path,
                                                          .text = project->trusted,
                                                          .kind = LAYER_PROJECT,
                                                          .use = has_lapsed ? USE_RESTRICTIONS : USE_ALL});
    }
}

const char *project_policy_remark(const struct project_policy *project) {
    static const char *const remarks[] = {
        [STANDING_UNTRUSTED] =
            "ignored, since you have not trusted it; `netpolicy trust` shows what it grants",
        [STANDING_CHANGED] =
            "changed since you trusted it, so it grants nothing, and its old restrictions still "
            "hold; `netpolicy trust` shows the change",
        [STANDING_MISSING] =
            "gone or unreadable since you trusted it, so it grants nothing; its restrictions hold "
            "until `netpolicy trust --withdraw`",
    };
    return remarks[project->standing];
}

bool trust_record(const char *path, struct slice content, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer text = {0};
    const char *record = record_path(&arena, path);
    if (!record)
        return fail(error, "there is no place to record trust: set HOME or XDG_STATE_HOME");
    buffer_append(&text, SLICE(RECORD_HEAD));
    buffer_append(&text, content);
    return location_make_launcher_folder(location_launcher_state(&arena), error) &&
           folder_make_parent(record, S_IRWXU, error) && file_replace(record, buffer_slice(&text), error);
}

bool trust_withdraw(const char *path, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    const char *record = record_path(&arena, path);
    if (!record || !folder_has(AT_FDCWD, record))
        return fail(error, "you have not trusted %s; see `netpolicy trust --list`", path);
    return unlink(record) == 0 ? folder_sync(path_parent(&arena, record), error)
                               : fail(error, "cannot remove %s: %m", record);
}

struct listing {
    struct arena *arena;
    string_vector *paths;
};

static void list_records(struct folder *folder, void *context) {
    struct listing *listing = context;
    entries_sort(&folder->entries);
    const struct entry *entry = entries_find(&folder->entries, PROJECT_POLICY_NAME);
    if (entry && entry->type != DT_DIR)
        vector_push(listing->arena, listing->paths,
                    arena_format(listing->arena, "%s/" PROJECT_POLICY_NAME, folder->path));
}

bool trust_list(struct arena *arena, string_vector *paths, struct error *error) {
    const char *store = record_path(arena, "");
    return !store || folder_walk(AT_FDCWD, store, list_records, &(struct listing){arena, paths}) ||
           fail(error, "cannot read all of %s", store);
}
