#include "netpolicy/survey/key_files.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/system.h"
#include "conf/model/field.h"
#include "conf/model/locations.h"
#include "conf/presets/key_origin.h"
#include "netpolicy/git/layout.h"
#include "netpolicy/git/run.h"
#include "netpolicy/guards/env_marks.h"
#include "netpolicy/host/taint.h"
#include "netpolicy/records/record.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/xattr.h>
#include <unistd.h>

/* These return why the file's keys may not be the user's, or NULL. */

static const char *check_owner(struct arena *arena, const char *path, const struct stat *status) {
    struct stat folder;
    if (!S_ISREG(status->st_mode) || status->st_nlink > 1)
        return "it is a link, and could lead to any file; name the file under `secrets` instead";
    /* Root may work in a user's project, but not in a folder such as /tmp. */
    bool is_projects =
        geteuid() == 0 && stat(path_parent(arena, path), &folder) == 0 && folder.st_uid == status->st_uid;
    if (status->st_uid != geteuid() && !is_projects)
        return "it belongs to another user";
    return status->st_mode & S_IWOTH ? "any user can write it; run chmod o-w on it" : NULL;
}

static bool lets_sandbox_write(const fact_vector *facts, const void *path) {
    vector_each (fact, facts)
        if (fact->kind == FACT_MOUNT && path_below(fact->path, path))
            return !env_file_was_hidden(facts, path);
    return false;
}

/* A run's record stays until its mounts are swept, so the records are read before the sweeper's marks. */
static const char *check_sandboxes(const char *path) {
    if (records_any(lets_sandbox_write, path))
        return "a sandbox that is running, or that was cut short, could have written it";
    bool is_tainted = lgetxattr(path, TAINT_ATTRIBUTE, NULL, 0) >= 0;
    if (!is_tainted && errno != ENODATA)
        return "its file system cannot record whether a sandbox wrote it";
    return is_tainted || env_file_was_marked(path)
               ? "a sandbox could have written it; if its keys are yours, put a copy in its place "
                 "(cp .env .env.new && mv .env.new .env)"
               : NULL;
}

static const char *check_git(struct arena *arena, const char *path, const struct stat *status) {
    const char *folder = path_parent(arena, path);
    if (!git_find_checkout(arena, folder))
        return NULL;
    AUTO_BUFFER struct buffer listing = {0};
    struct git_call call = {.folder = folder,
                            .arguments = GIT_WORDS("ls-files", "-z", "--", ":(icase).env"),
                            .owner = {status->st_uid, status->st_gid},
                            .limit_ms = 10 * SECONDS};
    if (!git_program() || !git_run(&call, &listing, &(struct error){""}))
        return "git cannot tell whether it came with the repository";
    return buffer_length(&listing) ? "git tracks it, so its keys may be anyone's" : NULL;
}

static void offer(struct arena *arena, struct policy_source *source, const char *folder) {
    const char *path = path_absolute(arena, folder, ".env");
    AUTO_BUFFER struct buffer text = {.is_secret = true};
    struct stat status;
    /* .env is also a common name for a virtual environment, and secret managers may serve it as a pipe. */
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || lstat(path, &status) < 0)
        return;
    /* A file that is of no use costs no run of git. One that cannot be read is offered for its error. */
    if (folder_read_file(AT_FDCWD, path, FIELD_FILE_LIMIT, &text) && !slice_has(buffer_slice(&text), 0) &&
        !presets_could_use(buffer_slice(&text)))
        return;
    const char *objection = check_owner(arena, path, &status);
    objection = objection ? objection : check_git(arena, path, &status);
    objection = objection ? objection : check_sandboxes(path);
    vector_push(arena, &source->env_files,
                ((struct env_file){path, env_file_stamp(arena, &status), objection ? objection : ""}));
}

void key_files_offer(struct arena *arena, struct policy_source *source) {
    AUTO_FREE char *working = getcwd(NULL, 0);
    if (source->env_files.count || !working || working[0] != '/')
        return;
    offer(arena, source, working);
    const char *top = git_find_checkout(arena, working);
    const char *home = location_home(arena);
    /* A home folder with a .git is no project. */
    if (top && strcmp(top, working) != 0 && !path_below(top, home ? home : "/"))
        offer(arena, source, top);
}

void key_files_taint_mounted(const mount_vector *mounts) {
    vector_each (mount, mounts)
        if (mount->kind == MOUNT_WRITABLE && !mount->is_implied &&
            name_is_searched_for_keys(basename(mount->source)))
            taint_add(AT_FDCWD, mount->source);
}
