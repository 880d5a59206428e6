#include "netpolicy/survey/cover_plan.h"

#include "base/file.h"
#include "netpolicy/mounts/covers.h"
#include "netpolicy/survey/placeholders.h"

#include <stdlib.h>
#include <unistd.h>

void cover_plan_protect(struct survey *survey, const struct trace *trace, struct cover cover) {
    vector_each (mount, &survey->mounts->user) {
        if (mount->kind != MOUNT_WRITABLE)
            continue;
        vector_each (folder, &trace->left)
            if (path_below(mount->source, *folder))
                covers_add(survey->arena, mount,
                           (struct cover){.kind = COVER_PIN, .path = path_below(mount->source, *folder)});
        vector_each (link, &trace->links)
            if (path_below(mount->source, *link))
                covers_add(survey->arena, mount,
                           (struct cover){.kind = COVER_PIN,
                                          .path = path_below(mount->source, *link),
                                          .is_obeyed = true});
        if ((cover.path = path_below(mount->source, trace->end)) && cover.path[0])
            covers_add(survey->arena, mount, cover);
    }
}

/* Sorts outer covers first, and the strongest first among those with one path. */
static int compare_covers(const void *first, const void *second) {
    const struct cover *a = first;
    const struct cover *b = second;
    int order = strcmp(a->path, b->path);
    return order ? order : (int)a->kind - (int)b->kind;
}

static const char *host_path(const struct findings *findings, const struct cover *cover) {
    return arena_format(findings->survey->arena, "%s%s", findings->mount->source, cover->path);
}

/* If `inner` shows a part of `outer` at that part's own place, returns its path below `outer`. Otherwise it
 * returns NULL. */
static const char *place_of_inner(const struct mount *outer, const struct mount *inner) {
    const char *below = inner > outer && !outer->is_copied ? path_below(outer->target, inner->target) : NULL;
    return below && slice_equals(slice_of(path_below(outer->source, inner->source)), slice_of(below)) &&
                   path_below(outer->source, inner->source)
               ? below
               : NULL;
}

static bool is_lifted(const struct findings *findings, const struct cover *cover) {
    vector_each (inner, &findings->survey->mounts->user) {
        const char *place = place_of_inner(findings->mount, inner);
        if (place && path_below(place, cover->path))
            return true;
    }
    return false;
}

/* The nearest cover at or above the path, or NULL if there is none or it is an opening. */
static struct cover *find_above(const struct table *walls, const char *path) {
    for (size_t end = strlen(path) + 1; end--;) {
        struct cover *wall =
            path[end] == '/' || !path[end] ? table_get(walls, NULL, (struct slice){path, end}) : NULL;
        if (wall)
            return wall->kind == COVER_OPENING ? NULL : wall;
    }
    return NULL;
}

/* A mount that shows such a file is refused. */
static bool is_proxys_secret(const struct survey *survey, const char *path) {
    vector_each (guarded, survey->guarded)
        if (!guarded->may_be_read && strcmp(basename(guarded->path), basename(path)) == 0 &&
            strcmp(trace_path(survey->arena, guarded->path).end, path) == 0)
            return true;
    return false;
}

static void tell_hidden(const struct findings *findings, const struct cover *cover) {
    struct survey *survey = findings->survey;
    const char *path = host_path(findings, cover);
    notices_add(survey->notices, NOTICE_HIDDEN, path, "%s",
                cover->lacks_credentials ? "the sandbox saw it without its credentials"
                : cover->is_tracked      ? "the sandbox saw only what is committed"
                : is_proxys_secret(survey, path)
                    ? "hidden from the sandbox, since the proxy takes a secret from it"
                    : "hidden from the sandbox; --ro PATH shows it");
    const struct checkout *nearest = NULL;
    vector_each (checkout, &findings->checkouts)
        nearest = path_below((*checkout)->path, path) ? *checkout : nearest;
    if (nearest && !cover->is_git_settings && findings->mount->kind == MOUNT_WRITABLE)
        vector_push(survey->arena, &survey->unaddable, path_below(nearest->path, path));
}

/* The watcher would not notice if a mount on a file behind the gate were lost, so the gate does the cover's
 * work itself. */
static void leave_to_gate(const struct findings *findings, struct cover *gate, const struct cover *cover) {
    const char *path = host_path(findings, cover);
    gate->is_obeyed |= cover->is_obeyed && gate->kind == COVER_GATE_SETTINGS;
    if (cover->kind == COVER_STAND_IN) {
        tell_hidden(findings, cover);
        findings_add_fact(findings, (struct fact){.kind = FACT_FROZEN, .path = path});
    }
    if (cover->is_git_settings && gate->kind == COVER_GATE_GIT)
        findings_add_fact(findings, (struct fact){.kind = FACT_INCLUDED, .path = path});
    else if (cover->kind == COVER_STAND_IN)
        findings_add_fact(findings, (struct fact){.kind = FACT_HIDDEN, .path = path, .text = cover->content});
    else if (cover->is_obeyed && strcmp(cover->path, gate->path) != 0)
        findings_add_fact(findings, (struct fact){.kind = FACT_HOOKS, .path = path});
}

/* Whether `wall`, the cover above it, already does this cover's work, so that it needs no mount of its own.
 */
static bool is_served_by(const struct findings *findings, struct cover *wall, const struct cover *cover) {
    if (cover->kind == COVER_OPENING ? wall->kind != COVER_STAND_IN && wall->kind != COVER_GATE_GIT
                                     : cover->kind == COVER_STAND_IN && wall->kind == COVER_READ_ONLY)
        return false;
    if (cover_is_gate(wall)) {
        leave_to_gate(findings, wall, cover);
    } else if (strcmp(wall->path, cover->path) == 0) {
        wall->is_obeyed |= cover->is_obeyed;
        wall->may_move &= cover->may_move;
        wall->may_remove &= cover->may_remove;
    }
    return true;
}

static void do_without_gate(const struct findings *findings, struct cover *cover) {
    notices_add(findings->survey->notices, NOTICE_READ_ONLY, host_path(findings, cover),
                "read-only in the sandbox, since you cannot open " FUSE_DEVICE "; --copy works without it");
    cover->kind = COVER_READ_ONLY;
}

/* Returns false on error. If the cover turns out not to be needed, its path becomes NULL. */
static bool make_attachable(const struct findings *findings, struct cover *cover, struct error *error) {
    struct stat status;
    if (cover->needs_place && !placeholder_make(findings, cover, error))
        return false;
    if (!cover->path || (cover->kind != COVER_GATE_SETTINGS && cover->kind != COVER_OPENING))
        return true;
    if (lstat(host_path(findings, cover), &status) < 0 || !S_ISDIR(status.st_mode))
        cover->kind = COVER_READ_ONLY;
    return true;
}

static void describe(const struct findings *findings, struct cover *cover, unsigned *gate_count) {
    struct survey *survey = findings->survey;
    const char *path = host_path(findings, cover);
    if (cover->kind == COVER_STAND_IN || cover->kind == COVER_READ_ONLY)
        findings_add_fact(findings, (struct fact){.kind = FACT_FROZEN, .path = path});
    if (cover->kind == COVER_STAND_IN) {
        tell_hidden(findings, cover);
        findings_add_fact(findings, (struct fact){.kind = FACT_HIDDEN, .path = path});
    } else if (cover_is_gate(cover)) {
        cover->gate_number = (*gate_count)++;
        findings_add_fact(findings, (struct fact){.kind = cover->kind == COVER_GATE_GIT ? FACT_GATED_GIT
                                                                                        : FACT_GATED_SETTINGS,
                                                  .path = path});
    } else if (cover->kind == COVER_READ_ONLY && !slice_ends_with(slice_of(path), SLICE("/.git"))) {
        notices_add(survey->notices, NOTICE_READ_ONLY, path,
                    "read-only in the sandbox, also for git, since programs outside obey what is there");
    }
    /* The rest is for the watcher. It need not watch a settings folder that git does not obey: if the host
     * removes one, a new one is swept like any other. */
    if (findings->mount->is_copied || !cover->path[0] || cover->kind >= COVER_OPENING ||
        (cover->kind == COVER_GATE_SETTINGS && !cover->is_obeyed))
        return;
    AUTO_BUFFER struct buffer text = {0};
    buffer_append_format(&text, "%s%c%s%c", findings->mount->target, 0, cover->path, 0);
    buffer_append(&text, cover->content);
    unsigned flags = (cover->kind == COVER_STAND_IN ? COVERS_SECRET : 0) |
                     (cover->is_obeyed ? COVERS_OBEYED : 0) |
                     (cover->may_remove && findings->mount->kind == MOUNT_WRITABLE ? COVERS_REMOVABLE : 0) |
                     (survey->are_covers_final ? COVERS_FOR_GOOD : 0);
    survey->has_removable_covers |= (flags & COVERS_REMOVABLE) != 0;
    findings_add_fact(
        findings,
        (struct fact){.kind = FACT_COVER, .path = path, .text = buffer_slice(&text), .number = flags});
}

/* A file that is mounted by name, in a mount that shows it anyway, only has its cover lifted. It gets no
 * mount of its own, so git can still replace it. */
static void imply_inner_files(const struct findings *findings, const struct table *walls) {
    struct mount *mount = findings->mount;
    vector_each (inner, &findings->survey->mounts->user) {
        const char *place = place_of_inner(mount, inner);
        if (place)
            inner->is_implied =
                S_ISREG(inner->status.st_mode) && inner->kind == mount->kind && !find_above(walls, place);
    }
}

bool cover_plan_settle(const struct findings *findings, struct error *error) {
    struct mount *mount = findings->mount;
    AUTO_TABLE struct table walls = {0};
    size_t count = 0;
    if (mount->covers.count)
        qsort(mount->covers.items, mount->covers.count, sizeof(struct cover), compare_covers);
    vector_each (next, &mount->covers) {
        struct cover cover = *next;
        struct cover *wall = find_above(&walls, cover.path);
        if (is_lifted(findings, &cover))
            continue;
        if (wall && is_served_by(findings, wall, &cover))
            continue;
        if (!make_attachable(findings, &cover, error))
            return false;
        struct cover *last = count ? &mount->covers.items[count - 1] : NULL;
        if (last && cover.path && strcmp(last->path, cover.path) == 0)
            last->is_obeyed |= cover.is_obeyed;
        if (!cover.path || (last && strcmp(last->path, cover.path) == 0))
            continue;
        if (cover_is_gate(&cover) && !findings->survey->has_fuse)
            do_without_gate(findings, &cover);
        mount->covers.items[count] = cover;
        if (cover.kind != COVER_PIN && !table_get(&walls, NULL, slice_of(cover.path)))
            table_put(&walls, NULL, slice_of(cover.path), &mount->covers.items[count]);
        count++;
    }
    mount->covers.count = count;
    unsigned gate_count = 0;
    vector_each (cover, &mount->covers)
        describe(findings, cover, &gate_count);
    imply_inner_files(findings, &walls);
    return true;
}
