#include "netpolicy/git/carry.h"

#include "base/error.h"
#include "base/file.h"
#include "netpolicy/git/index.h"
#include "netpolicy/git/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum {
    LOCK_TRIES = 50,
    LOCK_RETRY_MS = 20,
    DEPTH_LIMIT = 32,
    GIT_SETTING_LIMIT = 10000,
};

/* All zero for a file that is not there. */
struct stamp {
    uint64_t inode;
    int64_t size;
    struct timespec changed;
};

struct carried {
    struct stamp real;
    struct stamp copy;
};

struct crossing {
    struct shadow *shadow;
    const struct shadow_part *part;
    int real;
    int copy;
    bool is_last;
    bool has_new_submodule;
};

static struct stamp stamp_of(int folder, const char *name) {
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return (struct stamp){0};
    return (struct stamp){status.st_ino, status.st_size, status.st_ctim};
}

static bool stamps_differ(const struct stamp *a, const struct stamp *b) {
    return a->inode != b->inode || a->size != b->size || a->changed.tv_sec != b->changed.tv_sec ||
           a->changed.tv_nsec != b->changed.tv_nsec;
}

/* The time goes along, since git compares the index's with that of each file. */
static bool load(int folder, const char *name, struct buffer *content, struct stat *status) {
    AUTO_CLOSE int file = folder_open_file(folder, name);
    return file >= 0 && fstat(file, status) == 0 && descriptor_read(file, GIT_INDEX_SIZE_LIMIT, content);
}

bool carry_file(int from, int to, const char *name) {
    AUTO_BUFFER struct buffer content = {0};
    struct stat status;
    return load(from, name, &content, &status) &&
           folder_write_file(to, name, buffer_slice(&content), &status);
}

static void note_submodule(const struct index_entry *entry, void *context) {
    struct crossing *crossing = context;
    crossing->has_new_submodule |=
        entry->is_submodule && !table_get(crossing->part->submodules, NULL, entry->path);
}

/* With a HEAD that it cannot read, git passes the folder over and tries the checkout itself as a repository.
 */
static bool is_head(struct slice text) {
    if (slice_take_prefix(&(struct slice){text.data, text.length}, SLICE("ref: refs/")))
        return memcmp(text.data, "ref: refs/", 10) == 0;
    size_t digits = 0;
    while (digits < text.length && ascii_hex_value(text.data[digits]) >= 0)
        digits++;
    return digits == 40 || digits == 64;
}

static bool may_come_out(struct crossing *crossing, const char *name, struct slice content) {
    crossing->has_new_submodule = false;
    if (strcmp(name, "index") == 0)
        return git_index_read(content, crossing->part->hash_size, note_submodule, crossing) &&
               (crossing->is_last || !crossing->has_new_submodule);
    return strcmp(name, "HEAD") != 0 || is_head(content);
}

static bool carry_out(struct crossing *crossing, const char *name) {
    AUTO_BUFFER struct buffer content = {0};
    struct stat status;
    if (!load(crossing->copy, name, &content, &status))
        return errno == ENOENT &&
               (name_is_listed((const char *[]){"HEAD", "index", "packed-refs", NULL}, name) ||
                unlinkat(crossing->real, name, 0) == 0 || errno == ENOENT);
    errno = EINVAL;
    if (!may_come_out(crossing, name, buffer_slice(&content)))
        return false;
    for (int tries = crossing->is_last ? LOCK_TRIES : 1;
         !folder_write_file(crossing->real, name, buffer_slice(&content), &status);
         poll(NULL, 0, LOCK_RETRY_MS))
        if (errno != EEXIST || !--tries)
            return false;
    return true;
}

static bool carry_one(struct crossing *crossing, const char *name) {
    struct carried *last = table_get(crossing->part->carried, NULL, slice_of(name));
    if (!last)
        table_put(crossing->part->carried, NULL, slice_of(name),
                  last = arena_new(crossing->shadow->arena, sizeof *last));
    struct carried now = {stamp_of(crossing->real, name), stamp_of(crossing->copy, name)};
    if (stamps_differ(&now.copy, &last->copy)) {
        if (!carry_out(crossing, name)) {
            if (crossing->is_last)
                log_line("cannot bring the sandbox's %s%s/%s out: %s", crossing->shadow->path,
                         crossing->part->path, name,
                         errno == EINVAL ? "it is damaged, or not safe for git to read" : strerror(errno));
            return false;
        }
        now.real = stamp_of(crossing->real, name);
    } else if (stamps_differ(&now.real, &last->real) && !crossing->is_last) {
        if (now.real.inode ? !carry_file(crossing->real, crossing->copy, name)
                           : unlinkat(crossing->copy, name, 0) < 0)
            return errno == ENOENT;
        now.copy = stamp_of(crossing->copy, name);
    }
    *last = now;
    return true;
}

bool carry_data_files(struct shadow *shadow, bool is_last) {
    bool is_carried = true;
    vector_each (part, &shadow->parts) {
        AUTO_ARENA struct arena arena = {0};
        AUTO_CLOSE int real = shadow_open_part(shadow->real, part);
        AUTO_CLOSE int copy = shadow_open_part(shadow->copy, part);
        struct crossing crossing = {shadow, part, real, copy, is_last};
        entry_vector in_real = folder_list(&arena, real);
        entry_vector in_copy = folder_list(&arena, copy);
        vector_each (entry, &in_real)
            if (copy >= 0 && git_is_data_file(entry->name) && entry->type == DT_REG)
                is_carried &= carry_one(&crossing, entry->name);
        vector_each (entry, &in_copy)
            if (real >= 0 && git_is_data_file(entry->name) && !entries_find(&in_real, entry->name))
                is_carried &= carry_one(&crossing, entry->name);
    }
    return is_carried;
}

static bool has_setting(const git_config *config, const struct git_setting *wanted, bool with_value) {
    vector_each (setting, config)
        if (strcmp(setting->section, wanted->section) == 0 && strcmp(setting->key, wanted->key) == 0 &&
            slice_equals(slice_of(setting->subsection), slice_of(wanted->subsection)) &&
            (!with_value || slice_equals(slice_of(setting->value), slice_of(wanted->value))))
            return true;
    return false;
}

/* A new remote would let the sandbox choose where the host's git sends things. */
static bool is_tracking(const git_config *real, const struct git_setting *setting) {
    return git_setting_is_harmless(setting) && setting->value &&
           (git_setting_is(setting, "branch.*.merge") ||
            (git_setting_is(setting, "branch.*.remote") &&
             (strcmp(setting->value, ".") == 0 ||
              has_setting(real, &(struct git_setting){"remote", setting->value, "url"}, false))));
}

static void carry_tracking(const struct shadow *shadow, int real, int copy) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer text = {.is_secret = true};
    AUTO_BUFFER struct buffer left = {0};
    struct stat status;
    git_config outside = {0};
    if (!load(real, "config", &text, &status) || !git_config_parse(&arena, buffer_slice(&text), &outside))
        return;
    git_config shown = git_config_without_credentials(&arena, &outside);
    git_config inside = git_config_read(&arena, copy, "config");
    git_config added = {0};
    vector_each (setting, &inside) {
        if (setting - inside.items == GIT_SETTING_LIMIT)
            break;
        if (is_tracking(&outside, setting) && !has_setting(&outside, setting, false))
            vector_push(&arena, &added, *setting);
        else if (!has_setting(&shown, setting, true) && strcmp(setting->section, "index") != 0 &&
                 !git_setting_is(setting, "core.splitindex"))
            buffer_append_format(&left, " %s.%s%s%s", setting->section,
                                 setting->subsection ? setting->subsection : "",
                                 setting->subsection ? "." : "", setting->key);
    }
    if (buffer_length(&left))
        log_line("these git settings of %s ended with the sandbox:%.300s", shadow->path,
                 buffer_string(&left));
    buffer_append(&text, slice_ends_with(buffer_slice(&text), SLICE("\n")) ? SLICE("") : SLICE("\n"));
    git_config_write(&added, &text);
    status.st_mtim.tv_nsec = UTIME_NOW;
    if (added.count && !folder_write_file(real, "config", buffer_slice(&text), &status))
        log_line("cannot record in %s/config which branch tracks which: %m", shadow->path);
}

/* Moves the git folders that the real `modules` or `worktrees` lacks. */
static void move_new_parts(int real, int copy, const char *name, unsigned depth) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int from = folder_open(copy, name);
    if (from < 0 || depth == DEPTH_LIMIT || renameat2(copy, name, real, name, RENAME_NOREPLACE) == 0)
        return;
    AUTO_CLOSE int to = folder_open(real, name);
    entry_vector entries = folder_list(&arena, from);
    vector_each (entry, &entries)
        if (to >= 0 && !folder_has(to, "HEAD"))
            move_new_parts(to, from, entry->name, depth + 1);
}

/* What the host began or went on with meanwhile stays. */
static void move_state(const struct shadow *shadow, int real, int copy, const char *name) {
    struct stamp outside = stamp_of(real, name);
    const struct timespec *made = &shadow->made;
    if (outside.changed.tv_sec > made->tv_sec ||
        (outside.changed.tv_sec == made->tv_sec && outside.changed.tv_nsec > made->tv_nsec))
        return;
    AUTO_CLOSE int state = folder_open(copy, name);
    folder_remove(real, name);
    if (state >= 0)
        renameat(copy, name, real, name);
}

void carry_the_rest(struct shadow *shadow) {
    vector_each (part, &shadow->parts) {
        AUTO_CLOSE int real = shadow_open_part(shadow->real, part);
        AUTO_CLOSE int copy = shadow_open_part(shadow->copy, part);
        if (real < 0 || copy < 0)
            continue;
        carry_tracking(shadow, real, copy);
        for (const char *const *name = git_data_folders; *name; name++) {
            AUTO_CLOSE int data = folder_open(copy, *name);
            if (data >= 0)
                renameat2(copy, *name, real, *name, RENAME_NOREPLACE);
        }
        for (const char *const *name = git_state_folders; *name; name++)
            move_state(shadow, real, copy, *name);
        move_new_parts(real, copy, "modules", 0);
        move_new_parts(real, copy, "worktrees", 0);
    }
}
