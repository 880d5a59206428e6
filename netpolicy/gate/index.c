#include "netpolicy/gate/index.h"

#include "base/file.h"
#include "netpolicy/git/index.h"
#include "netpolicy/git/layout.h"
#include "netpolicy/host/stamps.h"

#include <fcntl.h>

static struct identity inside_of(const struct gate *gate) {
    return (struct identity){gate->inside_id, gate->inside_id};
}

static size_t hash_size_of(const struct gate_place *place) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer text = {0};
    git_config config = {0};
    place_read(place, place->common_length, "/config", GIT_CONFIG_SIZE_LIMIT, &text);
    git_config_parse(&arena, buffer_slice(&text), &config);
    return git_hash_size(&config);
}

static const char *checkout_of(const struct gate_place *place) {
    vector_each (fact, &place->gate->facts)
        if (fact->kind == FACT_CHECKOUT &&
            slice_equals(fact->text, (struct slice){place->path, place->git_length}))
            return fact->path;
    return "";
}

struct covered {
    const struct gate_place *place;
    struct table paths; /* in the checkout */
    bool first_bytes[UCHAR_MAX + 1];
    bool lacks_mark;
};

static void find_covered(struct covered *covered) {
    const char *checkout = checkout_of(covered->place);
    vector_each (fact, &covered->place->gate->facts) {
        const char *below =
            fact->kind == FACT_FROZEN && checkout[0] ? path_below(checkout, fact->path) : NULL;
        if (!below || !below[0] || table_get(&covered->paths, NULL, slice_of(below + 1)))
            continue;
        table_put(&covered->paths, NULL, slice_of(below + 1), covered);
        covered->first_bytes[(unsigned char)below[1]] = true;
    }
}

static bool is_covered(const struct covered *covered, const struct index_entry *entry) {
    struct slice path = entry->path;
    if (entry->is_submodule || !path.length || !covered->first_bytes[(unsigned char)path.data[0]])
        return false;
    for (size_t end = 1; end <= path.length; end++)
        if ((end == path.length || path.data[end] == '/') &&
            table_get(&covered->paths, NULL, slice_first(path, end)))
            return true;
    return false;
}

/* Marks each covered file as skip-worktree. It notes which ones the user had marked, so that unmark_covered()
 * keeps those marks. */
static bool mark_covered(const struct index_entry *entry, void *context) {
    const struct covered *covered = context;
    if (!is_covered(covered, entry))
        return entry->skips_worktree;
    struct table *users = &covered->place->gate->users_skips;
    AUTO_FREE char *key = memory_format("%s/%.*s", covered->place->path, SLICE_ARGS(entry->path));
    table_remove(users, NULL, slice_of(key));
    if (entry->skips_worktree)
        table_put(users, NULL, slice_of(key), users);
    return true;
}

static bool unmark_covered(const struct index_entry *entry, void *context) {
    struct covered *covered = context;
    if (!is_covered(covered, entry))
        return entry->skips_worktree;
    AUTO_FREE char *key = memory_format("%s/%.*s", covered->place->path, SLICE_ARGS(entry->path));
    covered->lacks_mark |= !entry->skips_worktree;
    return table_get(&covered->place->gate->users_skips, NULL, slice_of(key));
}

bool index_needs_view(const struct gate_place *place) {
    const struct gate *gate = place->gate;
    return gate->owner.user != gate->inside_id || gate->owner.group != gate->inside_id ||
           facts_find(&gate->facts, FACT_FROZEN, NULL);
}

void index_make_view(const struct gate_place *place, struct buffer *index) {
    struct covered covered = {.place = place};
    find_covered(&covered);
    git_index_translate(index, hash_size_of(place),
                        &(struct index_translation){.from = place->gate->owner,
                                                    .to = inside_of(place->gate),
                                                    .skips_worktree = mark_covered,
                                                    .context = &covered});
    table_free(&covered.paths);
}

struct submodules {
    const struct gate_place *place;
    const char *checkout; /* or NULL */
    struct table unguarded;
};

/* A submodule that was guarded at launch stays so, unless the host has replaced it since. */
static bool is_guarded_submodule(const struct gate *gate, const char *path) {
    AUTO_ARENA struct arena arena = {0};
    const struct fact *fact = facts_find(&gate->facts, FACT_SUBMODULE, path);
    const char *guarded = fact && fact->number ? path_absolute(&arena, path, ".git") : path;
    return fact && fact->text.length &&
           strcmp(stamp_take(&arena, AT_FDCWD, guarded, STAMP_IDENTITY), fact->text.data) == 0;
}

static void note_submodule(const struct index_entry *entry, void *context) {
    struct submodules *submodules = context;
    if (!entry->is_submodule || table_get(&submodules->unguarded, NULL, entry->path))
        return;
    AUTO_FREE char *path = memory_format("%s/%.*s", submodules->checkout, SLICE_ARGS(entry->path));
    if (!is_guarded_submodule(submodules->place->gate, path))
        table_put(&submodules->unguarded, NULL, entry->path, submodules);
}

static void excuse_submodule(const struct index_entry *entry, void *context) {
    if (entry->is_submodule)
        table_remove(&((struct submodules *)context)->unguarded, NULL, entry->path);
}

/* The host's `git status` runs in each submodule that the index names, and obeys the settings there. */
static int check_entries(const struct gate_place *place, struct slice index, size_t hash_size) {
    struct submodules submodules = {.place = place, .checkout = checkout_of(place)};
    bool is_plain = git_index_read(index, hash_size, note_submodule, &submodules);
    AUTO_BUFFER struct buffer real = {0};
    if (submodules.unguarded.count &&
        place_read(place, strlen(place->path), "", GIT_INDEX_SIZE_LIMIT, &real) == 0)
        git_index_read(buffer_slice(&real), hash_size, excuse_submodule, &submodules);
    bool adds_submodule = submodules.unguarded.count && !place->is_in_own_worktree;
    table_free(&submodules.unguarded);
    if (!is_plain)
        return place_refuse(
            place, "the sandbox wrote one that is split, sparse or damaged, or names a path in .git");
    if (adds_submodule)
        return place_refuse(
            place, "a submodule or a nested repository can be added only outside, or in a --copy; if git was "
                   "switching to a branch that has one, it has already changed the files");
    return 0;
}

int index_judge(const struct gate_place *place, struct buffer *index, bool *is_view) {
    size_t hash_size = hash_size_of(place);
    int problem = check_entries(place, buffer_slice(index), hash_size);
    if (problem)
        return problem;
    struct covered covered = {.place = place};
    find_covered(&covered);
    git_index_translate(index, hash_size,
                        &(struct index_translation){.from = inside_of(place->gate),
                                                    .to = place->gate->owner,
                                                    .skips_worktree = unmark_covered,
                                                    .context = &covered});
    table_free(&covered.paths);
    *is_view = !covered.lacks_mark;
    return 0;
}
