#include "netpolicy/git/handover.h"

#include "base/error.h"
#include "netpolicy/git/logs.h"
#include "netpolicy/git/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

enum {
    DEPTH_LIMIT = 32
};

static uint64_t fingerprint_of_entry(int folder, const char *name) {
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return 0;
    uint64_t changed = (uint64_t)status.st_ctim.tv_sec * 1000000000 + (uint64_t)status.st_ctim.tv_nsec;
    return (changed + (uint64_t)status.st_size) * (2 * status.st_ino + 1);
}

/* It changes with the folder or any file in it. */
static uint64_t fingerprint_of(int parent, const char *name) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int folder = folder_open(parent, name);
    entry_vector entries = folder_list(&arena, folder);
    uint64_t sum = fingerprint_of_entry(parent, name);
    vector_each (entry, &entries)
        sum += fingerprint_of_entry(folder, entry->name);
    return sum;
}

void handover_note_states(struct shadow_part *part, int real, int copy) {
    for (size_t i = 0; i < GIT_STATE_FOLDER_COUNT; i++)
        part->states[i] = (struct shadow_state){fingerprint_of(real, git_state_folders[i]),
                                                fingerprint_of(copy, git_state_folders[i])};
}

/* The host, or another sandbox, may have made the same folder meanwhile. */
static void move_missing(int real, int copy, const char *name, unsigned depth) {
    if (renameat2(copy, name, real, name, RENAME_NOREPLACE) == 0 || errno != EEXIST || depth == DEPTH_LIMIT)
        return;
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int from = folder_open(copy, name);
    AUTO_CLOSE int to = folder_open(real, name);
    entry_vector entries = folder_list(&arena, from);
    vector_each (entry, &entries)
        move_missing(to, from, entry->name, depth + 1);
}

void handover_before_sweep(struct shadow *shadow) {
    if (!logs_carry(shadow))
        log_line("some reflogs in %s could not be carried; check `git stash list`", shadow->path);
    vector_each (part, &shadow->parts) {
        AUTO_CLOSE int real = shadow_open(shadow->real, part->path);
        AUTO_CLOSE int copy = shadow_open(shadow->copy, part->path);
        folder_remove(copy, GIT_LOGS);
        for (const char *const *name = git_data_folders; *name; name++) {
            AUTO_CLOSE int data = folder_open(copy, *name);
            if (data >= 0)
                move_missing(real, copy, *name, 0);
        }
        /* What the sandbox left alone is the host's own, and the sweep has nothing to say about it. */
        for (size_t i = 0; i < GIT_STATE_FOLDER_COUNT; i++) {
            struct shadow_state *state = &part->states[i];
            state->has_changed_inside = fingerprint_of(copy, git_state_folders[i]) != state->copy;
            if (!state->has_changed_inside)
                folder_remove(copy, git_state_folders[i]);
        }
    }
}

static void move_states(const struct shadow *shadow, const struct shadow_part *part, int real, int copy) {
    for (size_t i = 0; i < GIT_STATE_FOLDER_COUNT; i++) {
        const char *name = git_state_folders[i];
        if (!part->states[i].has_changed_inside)
            continue;
        if (fingerprint_of(real, name) != part->states[i].real) {
            log_line("%s%s/%s changed both outside and in the sandbox; the one outside stays", shadow->path,
                     part->path, name);
            continue;
        }
        AUTO_CLOSE int state = folder_open(copy, name);
        folder_remove(real, name);
        if (state >= 0)
            renameat(copy, name, real, name);
    }
}

/* A git folder moves whole or not at all: mixed with what is there, it would not be what was swept. */
static void move_new_parts(const char *path, int real, int copy, const char *name, unsigned depth) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int from = folder_open(copy, name);
    if (from < 0 || depth == DEPTH_LIMIT || renameat2(copy, name, real, name, RENAME_NOREPLACE) == 0)
        return;
    AUTO_CLOSE int to = folder_open(real, name);
    path = arena_format(&arena, "%s/%s", path, name);
    if (to < 0 || folder_has(to, "HEAD") || folder_has(from, "HEAD")) {
        log_line("%s was made both outside and in the sandbox; the one outside stays", path);
        return;
    }
    entry_vector entries = folder_list(&arena, from);
    vector_each (entry, &entries)
        move_new_parts(path, to, from, entry->name, depth + 1);
}

/* It was not swept, so it must not pass for a new one if the host has removed the original. */
static void remove_copy(const struct shadow *shadow, const struct shadow_part *part) {
    const char *name = strrchr(part->path, '/');
    if (!name)
        return;
    AUTO_FREE char *above = memory_format("%.*s", (int)(name - part->path), part->path);
    AUTO_CLOSE int parent = shadow_open(shadow->copy, above);
    folder_remove(parent, name + 1);
}

void handover_after_sweep(struct shadow *shadow) {
    vector_each (part, &shadow->parts) {
        AUTO_CLOSE int real = shadow_open(shadow->real, part->path);
        AUTO_CLOSE int copy = shadow_open(shadow->copy, part->path);
        AUTO_FREE char *path = memory_format("%s%s", shadow->path, part->path);
        if (real >= 0 && copy >= 0) {
            settings_bring_out(shadow, part, real, copy);
            move_states(shadow, part, real, copy);
            move_new_parts(path, real, copy, "modules", 0);
            move_new_parts(path, real, copy, "worktrees", 0);
        }
        remove_copy(shadow, part);
    }
}
