#include "netpolicy/agent/home.h"

#include "base/checksum.h"
#include "base/file.h"
#include "base/folder.h"
#include "conf/model/locations.h"
#include "netpolicy/host/stamps.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    RECORD_LIMIT = 256 * 1024 * 1024,
    ASIDE_LIMIT = 1000,
    SHOWN_NAME_LIMIT = 64,
};

/* After this line, each file has its path, origin, digest, stamp and a flag, each ended by a NUL. */
#define RECORD_START "netpolicy home 1\n"
#define RECORD "copied"
#define DRAFT "draft"

static const char *digest_of(struct arena *arena, struct slice text) {
    char digest[SHA256_SIZE];
    uint64_t start = 0;
    checksum_compute(text, sizeof digest, digest);
    memcpy(&start, digest, sizeof start);
    return arena_format(arena, "%016" PRIx64, be64toh(start));
}

const char *home_path(struct arena *arena, const char *agent, const char *project) {
    const char *homes = location_agent_homes(arena);
    AUTO_BUFFER struct buffer name = {0};
    for (struct slice last = slice_first(slice_of(path_last_name(arena, project)), SHOWN_NAME_LIMIT);
         last.length; last = slice_skip(last, 1))
        buffer_append(&name, slice_is_word(slice_first(last, 1), "-_") ? slice_first(last, 1) : SLICE("_"));
    buffer_append_format(&name, "-%s", digest_of(arena, slice_of(project)));
    return homes ? arena_format(arena, "%s/%s/%s/home", homes, buffer_string(&name), agent) : NULL;
}

static struct home_file *file_at(struct home *home, const char *path) {
    struct home_file *file = table_get(&home->files_by_path, NULL, slice_of(path));
    if (!file) {
        file = arena_new(home->arena, sizeof *file);
        *file = (struct home_file){
            .path = arena_format(home->arena, "%s", path), .origin = "", .digest = "", .stamp = ""};
        table_put(&home->files_by_path, NULL, slice_of(path), file);
        vector_push(home->arena, &home->files, file);
    }
    return file;
}

static const char *take_text(struct home *home, struct slice *record) {
    struct slice text = slice_take_until(record, 0);
    return arena_copy(home->arena, text.data, text.length);
}

/* Without a record every file is copied again, and nothing is lost. */
static void read_record(struct home *home) {
    AUTO_BUFFER struct buffer content = {0};
    folder_read_file(home->outer, RECORD, RECORD_LIMIT, &content);
    struct slice record = buffer_slice(&content);
    if (!slice_take_prefix(&record, SLICE(RECORD_START)))
        return;
    while (record.length) {
        struct home_file *file = file_at(home, take_text(home, &record));
        file->origin = take_text(home, &record);
        file->digest = take_text(home, &record);
        file->stamp = take_text(home, &record);
        file->had_credentials = slice_take_until(&record, 0).length > 0;
    }
}

bool home_open(struct home *home, const char *agent, const char *project, struct error *error) {
    home->outer = home->folder = -1;
    home->path = home_path(home->arena, agent, project);
    if (!home->path)
        return fail(error, "there is no place for the agent's home; set HOME");
    if (!location_make_launcher_folder(location_launcher_state(home->arena), error) ||
        !folder_make(home->path, 0700, error))
        return false;
    home->outer = folder_open(AT_FDCWD, path_parent(home->arena, home->path));
    if (home->outer < 0 || flock(home->outer, LOCK_EX) < 0 || fchmodat(home->outer, "home", 0700, 0) < 0 ||
        (home->folder = folder_open(home->outer, "home")) < 0)
        return fail(error, "cannot open the agent's home, %s: %m", home->path);
    read_record(home);
    return true;
}

const struct home_file *home_keep(struct home *home, const char *path, const char *origin) {
    struct home_file *file = table_get(&home->files_by_path, NULL, slice_of(path));
    if (!file || strcmp(file->origin, origin) != 0 || !folder_has(home->folder, path))
        return NULL;
    file->is_wanted = true;
    return file;
}

static bool set_aside(struct home *home, int parent, const char *name, const char *path) {
    for (unsigned number = 1; number <= ASIDE_LIMIT; number++) {
        const char *aside = arena_format(home->arena, "%.200s.replaced-%u", name, number);
        if (renameat2(parent, name, parent, aside, RENAME_NOREPLACE) == 0) {
            notices_add(home->notices, NOTICE_SET_ASIDE, path_absolute(home->arena, home->path, path),
                        "yours has changed, so the agent's own is now %s", aside);
            return true;
        }
        if (errno != EEXIST)
            break;
    }
    return false;
}

/* The agent may have taken away our right to write there. */
static int open_for_writing(int above, const char *name) {
    struct stat status;
    int folder = folder_open(above, name);
    if (folder >= 0 && fstat(folder, &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU)
        fchmod(folder, S_IRWXU);
    return folder;
}

/* Opens the folder of `path`, and makes it and those above it. */
static int make_parent(struct home *home, const char *path) {
    int parent = folder_open(home->folder, ".");
    for (const char *name = path, *end; parent >= 0 && *(end = strchrnul(name, '/')); name = end + 1) {
        AUTO_CLOSE int above = parent;
        AUTO_FREE char *part = memory_format("%.*s", (int)(end - name), name);
        parent = open_for_writing(above, part);
        if (parent >= 0)
            continue;
        if (errno != ENOENT)
            set_aside(home, above, part, arena_copy(home->arena, path, (size_t)(end - path)));
        mkdirat(above, part, 0700);
        parent = folder_open(above, part);
    }
    return parent;
}

static bool is_changed_inside(struct home *home, int parent, const char *name, const struct home_file *file) {
    const char *stamp = stamp_take(home->arena, parent, name, STAMP_WRITTEN);
    return stamp[0] && strcmp(stamp, file->stamp) != 0;
}

/* The draft is outside the home, where no sandbox can swap it for a link. */
static bool write_draft(struct home *home, struct slice content, mode_t mode) {
    unlinkat(home->outer, DRAFT, 0);
    AUTO_CLOSE int draft = openat(home->outer, DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return draft >= 0 && descriptor_write(draft, content);
}

bool home_put(struct home *home, struct home_file file, struct slice content, mode_t mode,
              struct error *error) {
    struct home_file *known = file_at(home, file.path);
    file.digest = arena_format(home->arena, "%s %o", digest_of(home->arena, content), mode);
    home->has_changed |= strcmp(known->origin, file.origin) != 0;
    if (strcmp(known->digest, file.digest) == 0 && folder_has(home->folder, file.path)) {
        *known = (struct home_file){known->path,  file.origin,          file.digest,
                                    known->stamp, file.had_credentials, true};
        return true;
    }
    const char *name = path_last_name(home->arena, file.path);
    AUTO_CLOSE int parent = make_parent(home, file.path);
    bool is_drafted = parent >= 0 && write_draft(home, content, mode);
    file.stamp = is_drafted ? stamp_take(home->arena, home->outer, DRAFT, STAMP_WRITTEN) : "";
    if (!is_drafted ||
        (is_changed_inside(home, parent, name, known) && !folder_file_equals(parent, name, content) &&
         !set_aside(home, parent, name, file.path)) ||
        renameat(home->outer, DRAFT, parent, name) < 0)
        return fail(error, "cannot write %s/%s: %m; deleting that home starts it afresh", home->path,
                    file.path);
    *known =
        (struct home_file){known->path, file.origin, file.digest, file.stamp, file.had_credentials, true};
    home->has_changed = true;
    return true;
}

/* A file that the agent has changed is its own from now on. */
static void remove_unwanted(struct home *home, const struct home_file *file) {
    const char *path = arena_format(home->arena, "/%s", file->path);
    for (int flag = 0; path[1]; flag = AT_REMOVEDIR, path = path_parent(home->arena, path)) {
        const char *above = path_parent(home->arena, path);
        const char *name = path_last_name(home->arena, path);
        AUTO_CLOSE int parent =
            folder_open_below(home->folder, above[1] ? above : "", O_PATH | O_DIRECTORY, 0);
        if (parent < 0 || (!flag && is_changed_inside(home, parent, name, file)) ||
            unlinkat(parent, name, flag) < 0)
            break;
    }
}

bool home_close(struct home *home, bool is_whole, struct error *error) {
    AUTO_BUFFER struct buffer record = {0};
    buffer_append(&record, SLICE(RECORD_START));
    vector_each (each, &home->files) {
        const struct home_file *file = *each;
        if (file->is_wanted || !is_whole) {
            buffer_append_format(&record, "%s%c%s%c%s%c%s%c%s%c", file->path, 0, file->origin, 0,
                                 file->digest, 0, file->stamp, 0, file->had_credentials ? "c" : "", 0);
        } else {
            remove_unwanted(home, file);
            home->has_changed = true;
        }
    }
    bool is_saved = !home->has_changed || (write_draft(home, buffer_slice(&record), 0600) &&
                                           renameat(home->outer, DRAFT, home->outer, RECORD) == 0);
    if (!is_saved && is_whole)
        error_set(error, "cannot write the record beside %s: %m", home->path);
    table_free(&home->files_by_path);
    descriptor_close(&home->folder);
    descriptor_close(&home->outer);
    return is_saved && is_whole;
}
