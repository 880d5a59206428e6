#include "netpolicy/gate/place.h"

#include "base/file.h"
#include "netpolicy/git/layout.h"
#include "netpolicy/git/steps.h"
#include "netpolicy/host/agent_settings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define LOCK_ENDING ".lock"
#define REDIRECTS "it would lead git on the host elsewhere"

enum {
    DEPTH_LIMIT = 128,
    OWN_PATH_LIMIT = 256 * 1024,
    CLAIM_LIMIT = 256,
};

/* The names on a path, from some git folder down. */
struct names {
    const char **items;
    size_t count;
};

static const struct rule {
    const char *pattern; /* "*" is any one name, and "**" one or more. The first that matches counts */
    enum role role;
    bool is_kept;
    bool is_stable;
    bool holds_remotes;
} rules[] = {
    {"config", ROLE_SETTINGS, .is_kept = true},
    {"config.worktree", ROLE_SETTINGS, .is_kept = true},
    {"index", ROLE_INDEX, .is_kept = true},
    {"HEAD", ROLE_HEAD, .is_kept = true},
    {"packed-refs", ROLE_DATA, .is_kept = true, .holds_remotes = true},
    {"shallow", ROLE_REF},
    {"MERGE_RR", ROLE_CONFLICTS},
    {"gc.pid", ROLE_DATA},
    {"gc.log", ROLE_DATA},
    {"commondir", ROLE_COMMONDIR},
    {"hooks", ROLE_HOOK},
    {"hooks/**", ROLE_HOOK},
    {"objects", ROLE_DATA, .is_kept = true, .is_stable = true},
    {"objects/info/alternates", ROLE_REFUSED},
    {"objects/info/http-alternates", ROLE_REFUSED},
    {"objects/info", ROLE_DATA, .is_kept = true, .is_stable = true},
    {"objects/pack", ROLE_DATA, .is_kept = true, .is_stable = true},
    {"objects/**", ROLE_DATA},
    {"lfs/objects/*/*/*", ROLE_OBJECT},
    {"lfs", ROLE_DATA},
    {"lfs/**", ROLE_DATA},
    {"rr-cache/**", ROLE_DATA},
    {"refs", ROLE_DATA, .is_kept = true, .is_stable = true},
    {"refs/heads", ROLE_DATA, .is_kept = true, .is_stable = true},
    {"refs/tags", ROLE_DATA, .is_kept = true, .is_stable = true},
    {"refs/remotes", ROLE_DATA, .is_stable = true},
    {"refs/remotes/**", ROLE_REF, .holds_remotes = true},
    {"refs/replace/**", ROLE_REFUSED},
    {"refs/**", ROLE_REF},
    {"logs", ROLE_DATA, .is_stable = true},
    {"logs/HEAD", ROLE_DATA, .is_kept = true},
    {"logs/refs", ROLE_DATA, .is_stable = true},
    {"logs/refs/heads", ROLE_DATA, .is_stable = true},
    {"logs/refs/heads/**", ROLE_REF},
    {"logs/refs/stash", ROLE_REF},
    {"logs/**", ROLE_DATA},
    {"reftable", ROLE_DATA, .is_kept = true, .is_stable = true},
    {"reftable/tables.list", ROLE_TABLE_LIST, .is_kept = true, .holds_remotes = true},
    {"reftable/**", ROLE_TABLE, .holds_remotes = true},
    {"info", ROLE_DATA, .is_stable = true},
    {"info/exclude", ROLE_DATA, .is_kept = true},
    {"info/attributes", ROLE_DATA, .is_kept = true},
    {"info/sparse-checkout", ROLE_DATA, .is_kept = true},
    {"info/grafts", ROLE_REFUSED},
    {"info/**", ROLE_DATA},
    /* An old way to name a remote, which may be a path. */
    {"remotes/**", ROLE_REFUSED},
    {"branches/**", ROLE_REFUSED},
    {"remotes", ROLE_DATA},
    {"branches", ROLE_DATA},
    {"worktrees", ROLE_DATA},
};

static bool matches(struct slice pattern, struct names names) {
    char expected[32];
    for (size_t i = 0; i < names.count; i++) {
        slice_to_string(slice_take_until(&pattern, '/'), expected, sizeof expected);
        if (strcmp(expected, "**") == 0)
            return true;
        if (!expected[0] || (expected[0] != '*' && !name_may_mean(names.items[i], expected)))
            return false;
    }
    return !pattern.length;
}

static void refuse_writes(struct gate_place *place, const char *why) {
    place->role = ROLE_REFUSED;
    place->refusal = why;
}

/* Such as ORIG_HEAD. */
static bool is_in_capitals(const char *name) {
    return !name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_")];
}

/* Windows's file systems take "CONFIG~1.WOR" and "config::$DATA" for other names. */
static bool is_ambiguous(const char *name) {
    const char *tilde = strchr(name, '~');
    return strpbrk(name, ":\\") || (tilde && ascii_is_digit(tilde[1]));
}

static void find_object_role(struct gate_place *place, struct names names) {
    static const char *const pack_parts[] = {".pack", ".idx", ".rev", ".mtimes", NULL};
    const char *name = names.items[names.count - 1];
    const char *ending = strrchr(name, '.') ? strrchr(name, '.') : "";
    if (strlen(names.items[1]) == 2 && names.count == 2)
        place->is_stable = true;
    if (names.count != 3 || name[0] == '.' || strncmp(name, "tmp", strlen("tmp")) == 0)
        return;
    if (name_may_mean(names.items[1], "pack") ? name_is_listed(pack_parts, ending)
                                              : ascii_hex_value(names.items[1][0]) >= 0)
        place->role = ROLE_OBJECT;
    place->is_kept = name_may_mean(ending, ".promisor");
}

static void find_role(struct gate_place *place, struct names names) {
    const char *first = names.items[0];
    const struct rule *rule = rules;
    while (rule < rules + COUNT_OF(rules) && !matches(slice_of(rule->pattern), names))
        rule++;
    if (rule < rules + COUNT_OF(rules)) {
        place->role = rule->role;
        place->is_kept = rule->is_kept;
        place->is_stable = rule->is_stable;
        place->holds_remotes = rule->holds_remotes;
        place->refusal = REDIRECTS;
    } else if (name_is_listed(git_state_folders, first)) {
        place->role = names.count == 2 && git_state_file_matters(names.items[1]) ? ROLE_STATE : ROLE_DATA;
    } else if (strncasecmp(first, "sharedindex.", strlen("sharedindex.")) == 0) {
        refuse_writes(place, "the sandbox can write only a whole index");
    } else if (names.count == 1 && is_in_capitals(first)) {
        place->role = ROLE_DATA;
    }
    if (place->role == ROLE_DATA && names.count > 1 && name_may_mean(first, "objects"))
        find_object_role(place, names);
    if (place->role == ROLE_COMMONDIR && !place->is_in_own_worktree)
        refuse_writes(place, REDIRECTS);
    if (is_ambiguous(first) || (names.count > 1 && place->role == ROLE_DATA && is_ambiguous(place->name)))
        refuse_writes(place, "some file systems take that name for another");
}

/* The checkout of a worktree that the sandbox did not make may be out of its view, and git would then prune
 * the worktree. So it is shown as locked. */
static void guard_worktree(struct gate_place *place, struct names names) {
    if (names.count == 1 && name_may_mean(names.items[0], "gitdir"))
        refuse_writes(place, REDIRECTS);
    if (names.count == 1 && name_may_mean(names.items[0], "locked")) {
        place->role = ROLE_STAND_IN;
        place->stand_in = SLICE("it was not made in this sandbox\n");
    }
}

static void descend(struct gate_place *place, struct names *names) {
    place->git_length += 1 + strlen(*names->items++);
    names->count--;
}

/* Opens the path that consists of the first `length` bytes of the place's path and then `ending`. */
static int open_part(const struct gate_place *place, size_t length, const char *ending, int flags) {
    AUTO_FREE char *below =
        memory_format("%.*s%s", (int)(place->path + length - place->below), place->below, ending);
    return folder_open_below(place->folder->descriptor, below, flags, 0);
}

static bool has_head(const struct gate_place *place) {
    AUTO_CLOSE int file = open_part(place, place->git_length, "/HEAD", O_PATH);
    return file >= 0;
}

/* Moves down to a submodule's git folder, whose name may have slashes in it. It returns false if the path is
 * in no submodule. */
static bool enter_submodule(struct gate_place *place, struct names *names) {
    descend(place, names);
    while (names->count) {
        descend(place, names);
        if (has_head(place)) {
            place->common_length = place->git_length;
            place->is_in_own_worktree = false;
            return true;
        }
    }
    return false;
}

static bool is_claimed(const struct gate_place *place) {
    AUTO_CLOSE int folder = open_part(place, place->git_length, "", O_RDONLY | O_DIRECTORY);
    return flock(folder, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

/* A worktree whose checkout is gone counts as the sandbox's own, since git outside would prune it too. The
 * checkout may have been in an earlier sandbox's /tmp. */
static bool adopt_if_orphaned(const struct gate_place *place) {
    AUTO_BUFFER struct buffer text = {0};
    AUTO_ARENA struct arena arena = {0};
    struct stat status;
    if (place_read(place, place->git_length, "/locked", 0, &text) != ENOENT ||
        place_read(place, place->git_length, "/gitdir", PATH_MAX, &text) != 0 || !buffer_length(&text))
        return false;
    const char *folder = arena_copy(&arena, place->path, place->git_length);
    const char *checkout = arena_format(&arena, "%.*s", SLICE_ARGS(slice_trim(buffer_slice(&text))));
    bool is_orphaned =
        lstat(path_absolute(&arena, folder, checkout), &status) < 0 && errno == ENOENT && !is_claimed(place);
    if (is_orphaned)
        table_put(&place->gate->own_paths, NULL, slice_of(folder), place->gate);
    return is_orphaned;
}

static void find_in_git_folder(struct gate_place *place, struct names names) {
    for (size_t i = 0; i < names.count; i++)
        if (name_may_mean(names.items[i], ".git")) {
            refuse_writes(place, REDIRECTS);
            return;
        }
    while (names.count) {
        if (names.count > 1 && name_may_mean(names.items[0], "worktrees")) {
            descend(place, &names);
            descend(place, &names);
            place->is_worktree = !names.count;
            place->is_in_own_worktree =
                table_get(&place->gate->own_paths, NULL, (struct slice){place->path, place->git_length}) ||
                adopt_if_orphaned(place);
        } else if (!name_may_mean(names.items[0], "modules")) {
            break;
        } else if (!enter_submodule(place, &names)) {
            refuse_writes(place, "a submodule can be added only outside, or in a --copy");
            place->is_stable = true;
            return;
        }
    }
    place->role = names.count ? ROLE_OTHER : ROLE_DATA;
    place->is_stable = !names.count && !place->is_worktree;
    if (names.count)
        find_role(place, names);
    if (place->is_in_own_worktree)
        place->is_kept = false;
    else if (place->git_length != place->common_length)
        guard_worktree(place, names);
    /* A worktree's git folder can be removed, so nothing in it is stable. */
    place->is_stable &= place->git_length == place->common_length;
}

/* Like path_below(), but it accepts every spelling that a file system may take for the same name. */
static const char *find_rest(const char *folder, const char *path) {
    char outer[NAME_MAX + 1];
    char inner[NAME_MAX + 1];
    struct slice rest = slice_of(path);
    for (struct slice names = slice_of(folder), name; (name = slice_take_word(&names, "/")).length;) {
        struct slice other = slice_take_word(&rest, "/");
        if (!slice_equals(name, other) &&
            !(slice_to_string(name, outer, sizeof outer) && slice_to_string(other, inner, sizeof inner) &&
              name_may_mean(inner, outer)))
            return NULL;
    }
    return path + strlen(path) - rest.length;
}

static void let_history_pass(struct gate_place *place) {
    vector_each (fact, &place->folder->agent_folders) {
        const char *rest = path_below(fact->path, place->path);
        AUTO_FREE char *below = rest ? memory_format("%s%s", fact->text.data, rest) : NULL;
        if (below && agent_path_is_data(below))
            place->role = ROLE_DATA;
    }
}

static void apply_exceptions(struct gate_place *place) {
    vector_each (fact, &place->folder->exceptions) {
        const char *rest = find_rest(fact->path, place->path);
        if (!rest)
            continue;
        if (fact->kind == FACT_HIDDEN) {
            place->role = rest[0] ? ROLE_ABSENT : ROLE_STAND_IN;
            place->stand_in = fact->text;
            return;
        }
        if (place->role <= ROLE_DATA)
            place->role = fact->kind == FACT_HOOKS ? ROLE_HOOK : ROLE_SETTINGS;
    }
}

static int classify(struct gate_place *place, struct gate *gate, const struct gated_folder *folder,
                    struct slice below) {
    size_t start = strlen(folder->path);
    memset(place, 0, offsetof(struct gate_place, path));
    place->gate = gate;
    place->folder = folder;
    place->git_length = place->common_length = start;
    place->role = ROLE_PROJECT;
    if (start + below.length + sizeof LOCK_ENDING > sizeof place->path)
        return ENAMETOOLONG;
    memcpy(place->path, folder->path, start);
    slice_to_string(below, place->path + start, sizeof place->path - start);
    place->below = place->path + start;
    place->name = strrchr(place->path, '/') + 1;

    char parts[PATH_MAX];
    const char *items[DEPTH_LIMIT];
    struct names names = {items};
    slice_to_string(below, parts, sizeof parts);
    for (char *rest = below.length ? parts + 1 : NULL; rest; items[names.count++] = strsep(&rest, "/"))
        if (names.count == DEPTH_LIMIT)
            return ENAMETOOLONG;
    if (folder->is_git)
        find_in_git_folder(place, names);
    let_history_pass(place);
    apply_exceptions(place);
    return 0;
}

int place_find(struct gate_place *place, struct gate *gate, const struct gated_folder *folder,
               const char *below) {
    const char *ending = strrchr(below, '.');
    if (folder->is_git && ending && ending[-1] != '/' && name_may_mean(ending, LOCK_ENDING) &&
        classify(place, gate, folder, (struct slice){below, (size_t)(ending - below)}) == 0 &&
        place->role != ROLE_OTHER && !role_is_held(place->role) && !place->is_worktree &&
        slice_to_string(slice_of(below), (char *)place->below, sizeof place->path - strlen(folder->path))) {
        place->is_lock = true;
        place->is_kept = place->is_stable = false;
        place->role = place->role == ROLE_OBJECT ? ROLE_DATA : place->role;
        return 0;
    }
    int problem = classify(place, gate, folder, slice_of(below));
    if (!problem && folder->is_git && place->role <= ROLE_DATA &&
        slice_ends_with(slice_of(below), SLICE(".")))
        refuse_writes(place, "some file systems take that name for another");
    return problem;
}

int place_refuse(const struct gate_place *place, const char *why) {
    notices_add(&place->gate->notices, NOTICE_REFUSED, place->path, "not changed: %s", why);
    return EPERM;
}

void place_note_own(const struct gate_place *place) {
    if (!place_is_own(place) && place->gate->own_paths.count < OWN_PATH_LIMIT)
        table_put(&place->gate->own_paths, NULL, slice_of(place->path), place->gate);
}

void place_claim_worktree(const struct gate_place *place) {
    struct gate *gate = place->gate;
    place_note_own(place);
    AUTO_CLOSE int folder =
        gate->claims.count < CLAIM_LIMIT ? place_open(place, O_RDONLY | O_DIRECTORY, 0) : -1;
    if (flock(folder, LOCK_SH | LOCK_NB) == 0)
        vector_push(&gate->arena, &gate->claims, descriptor_take(&folder));
}

bool place_is_own(const struct gate_place *place) {
    return table_get(&place->gate->own_paths, NULL, slice_of(place->path));
}

bool place_holds_exception(const struct gate_place *place) {
    vector_each (fact, &place->folder->exceptions)
        if (find_rest(place->path, fact->path) || find_rest(fact->path, place->path))
            return true;
    return false;
}

int place_open(const struct gate_place *place, int flags, mode_t mode) {
    return folder_open_below(place->folder->descriptor, place->below,
                             flags & O_PATH ? flags : flags | O_NONBLOCK | O_NOCTTY, mode);
}

int place_open_parent(const struct gate_place *place) {
    if (!place->below[0]) {
        errno = EBUSY;
        return -1;
    }
    return open_part(place, (size_t)(place->name - 1 - place->path), "", O_PATH | O_DIRECTORY);
}

int place_remove(const struct gate_place *place, int flags) {
    AUTO_CLOSE int parent = place_open_parent(place);
    return parent >= 0 && unlinkat(parent, place->name, flags) == 0 ? 0 : errno;
}

int place_status(const struct gate_place *place, struct stat *status) {
    AUTO_CLOSE int file = place_open(place, O_PATH, 0);
    return file >= 0 && fstat(file, status) == 0 ? 0 : errno;
}

int place_read(const struct gate_place *place, size_t length, const char *ending, size_t limit,
               struct buffer *content) {
    AUTO_CLOSE int file = open_part(place, length, ending, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    return file >= 0 && descriptor_read(file, limit, content) ? 0 : errno;
}
