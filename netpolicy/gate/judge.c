#include "netpolicy/gate/judge.h"

#include "base/file.h"
#include "netpolicy/gate/held.h"
#include "netpolicy/gate/index.h"
#include "netpolicy/gate/locks.h"
#include "netpolicy/gate/settings.h"
#include "netpolicy/git/config.h"
#include "netpolicy/git/steps.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* Without a valid HEAD, git looks for another repository, and the sandbox could have made that one. */
static bool is_valid_head(struct slice text) {
    struct slice line = slice_take_until(&text, '\n');
    size_t digits = 0;
    while (digits < line.length && ascii_hex_value(line.data[digits]) >= 0)
        digits++;
    return !text.length && (slice_equals(slice_first(line, strlen("ref: refs/")), SLICE("ref: refs/")) ||
                            (digits == line.length && (digits == 40 || digits == 64)));
}

/* Git removes the files on this list once it has merged them, so the list must name no file elsewhere. */
static bool names_only_tables(struct slice text) {
    for (struct slice line; (line = slice_take_word(&text, "\n")).length;)
        if (!slice_is_word(line, "-.") || line.data[0] == '.')
            return false;
    return true;
}

static bool never(struct slice item) {
    return false;
}

/* Keeps each item that is plain, or that the real file has already. */
static void keep_items(const struct gate_place *place, struct buffer *content, char separator,
                       bool (*is_plain)(struct slice item), struct slice replacement) {
    AUTO_BUFFER struct buffer real = {0};
    AUTO_TABLE struct table known = {0};
    struct buffer kept = {0};
    place_read(place, strlen(place->path), "", GIT_CONFIG_SIZE_LIMIT, &real);
    for (struct slice rest = buffer_slice(&real); rest.length;) {
        struct slice item = slice_take_until(&rest, separator);
        table_add(&known, NULL, item, &known);
    }
    for (struct slice rest = buffer_slice(content); rest.length;) {
        struct slice item = slice_take_until(&rest, separator);
        bool is_kept = is_plain(item) || table_get(&known, NULL, item);
        buffer_append(&kept, is_kept ? item : replacement);
        if (is_kept || replacement.length)
            buffer_append_byte(&kept, separator);
    }
    buffer_free(content);
    *content = kept;
}

static int merge_settings(const struct gate_place *place, struct buffer *content) {
    struct buffer merged = {0};
    int problem = settings_merge(place, buffer_slice(content), &merged);
    buffer_free(content);
    *content = merged;
    return problem;
}

/* Turns the content into what the host gets. */
static int filter(const struct gate_place *place, struct buffer *content, bool *differs, bool *is_view) {
    struct slice text = buffer_slice(content);
    switch (place->role) {
    case ROLE_SETTINGS:
        return merge_settings(place, content);
    case ROLE_INDEX:
        return index_judge(place, content, is_view);
    case ROLE_HEAD:
        return is_valid_head(text) ? 0 : place_refuse(place, "the repository would no longer open");
    case ROLE_COMMONDIR:
        return slice_equals(text, SLICE("../..\n"))
                   ? 0
                   : place_refuse(place, "it would lead git on the host elsewhere");
    case ROLE_TABLE_LIST:
        return names_only_tables(text) ? 0 : place_refuse(place, "it would lead git on the host elsewhere");
    case ROLE_CONFLICTS: /* the host's rerere would copy any file that this names into the git folder */
        *differs = text.length > 0;
        keep_items(place, content, 0, never, SLICE(""));
        return 0;
    case ROLE_STATE:
        if (git_state_file_is_plain(place->name, text))
            return 0;
        if (!git_state_file_has_steps(place->name))
            return place_refuse(place,
                                "git on the host would run a program or write elsewhere because of it");
        *differs = true;
        keep_items(place, content, '\n', git_step_runs_nothing, SLICE("break"));
        return 0;
    default:
        return 0;
    }
}

/* The file gets the draft's time, since git compares the time of an index with that of each file. */
static bool fill(int file, const struct gate_place *place, const struct draft *draft, struct slice content) {
    struct stat status;
    bool keeps_mode = place_status(place, &status) == 0;
    mode_t mode = (keeps_mode && place->role != ROLE_SETTINGS ? status.st_mode : draft->mode) & ACCESSPERMS;
    if (keeps_mode && place->role == ROLE_SETTINGS)
        /* Settings may hold credentials, so their mode is never widened. */
        mode &= status.st_mode | S_IXUSR;
    return ftruncate(file, 0) == 0 && lseek(file, 0, SEEK_SET) == 0 && descriptor_write(file, content) &&
           fchmod(file, mode | S_IRUSR) == 0 && fstat(draft->file, &status) == 0 &&
           futimens(file, (struct timespec[]){status.st_atim, status.st_mtim}) == 0 &&
           (!draft->is_synced || fsync(file) == 0);
}

/* Caches the index that the sandbox wrote as its next view, which saves translating the real one back. */
static void keep_as_view(struct gate *gate, struct draft *index, int real) {
    draft_release(&gate->index_view);
    if (fstat(real, &index->real) == 0)
        gate->index_view = draft_share(index);
}

static int install(const struct gate_place *place, struct draft *draft, struct buffer *content,
                   const struct gate_place *lock) {
    AUTO_CLOSE int parent = place_open_parent(place);
    AUTO_FREE char *name = lock ? memory_format("%s", lock->name) : memory_format("%s.lock", place->name);
    AUTO_CLOSE int own =
        lock || parent < 0 ? -1 : openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (parent < 0 || (!lock && own < 0))
        return errno == EEXIST ? EBUSY : errno;
    int file = lock ? lock_file(lock) : own;
    bool is_view = false;
    int problem = filter(place, content, &draft->differs, &is_view);
    if (!problem &&
        (!fill(file, place, draft, buffer_slice(content)) || renameat(parent, name, parent, place->name) < 0))
        problem = errno;
    if (problem && !lock)
        unlinkat(parent, name, 0);
    if (!problem && lock && is_view)
        keep_as_view(place->gate, draft, file);
    draft->differs &= !problem;
    return problem;
}

int judge_draft(const struct gate_place *place, struct draft *draft, const struct gate_place *lock) {
    AUTO_BUFFER struct buffer content = {0};
    draft->is_unjudged = draft->differs = false;
    if (role_is_held(place->role))
        return held_judge(place, draft);
    if (!descriptor_read_whole(draft->file, &content))
        return errno;
    if (!lock && !buffer_length(&content) && place->role < ROLE_STATE)
        return 0; /* a shell closes the file once before anything is written */
    return install(place, draft, &content, lock);
}
