#include "netpolicy/images/snapshot.h"

#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/images/cache.h"
#include "netpolicy/images/changes.h"
#include "netpolicy/images/description.h"
#include "netpolicy/images/fetch.h"
#include "netpolicy/images/tags.h"
#include "netpolicy/images/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define LAYER_FILE JAIL_OUTPUT "/layer.tar"
#define LAYOUT JAIL_OUTPUT "/layout"
#define LONE_LAYOUT JAIL_OUTPUT "/lone"

static bool has_prefix(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool refuse_taken(struct error *error) {
    return fail(error, "it exists already; --replace replaces it");
}

bool snapshot_choose_target(const struct store *store, const char *text, struct snapshot_target *target,
                            struct error *error) {
    struct reference *reference = &target->reference;
    if (reference_is_snapshot_name(text))
        *reference = reference_of_snapshot(store, text);
    else if (!has_prefix(text, "oci:") && !has_prefix(text, "oci-archive:"))
        return fail(error,
                    "use oci:PATH, oci-archive:PATH, or a name of up to 128 letters, digits, '.', '_' and "
                    "'-' that starts with a letter or digit");
    else if (!reference_parse(store, text, reference, error) || !tool_require("skopeo", error))
        return false;
    if (target->may_replace || !folder_has(AT_FDCWD, reference->telltale))
        return true;
    return has_prefix(text, "oci:")
               ? fail(error,
                      "the layout exists already; --replace sets this one tag in it, and keeps the others")
               : refuse_taken(error);
}

static bool pack_layer(const struct store *store, const struct snapshot_source *source, const char *folder,
                       struct error *error) {
    AUTO_BUFFER struct buffer notices = {0};
    struct jail jail = jail_with_ids(&source->ids, JAIL_READS_ALL_FILES);
    jail.output = folder;
    if (!tool_run(
            &(struct tool){TOOL_WORDS(TOOL_OURSELVES, PACK_COMMAND, "--", (LAYER_FILE), source->authority),
                           &jail, folder, &source->writable_layer, &notices},
            error))
        return false;
    for (struct slice rest = buffer_slice(&notices); rest.length;) {
        struct slice notice = slice_take_until(&rest, 0);
        log_line("%.*s", SLICE_ARGS(notice));
    }
    return true;
}

static bool run_in_draft(const struct work *work, const char *const *arguments, struct error *error) {
    struct jail jail = jail_with_ids(&work->store->ids, JAIL_NO_POWER);
    jail.output = path_absolute(work->store->arena, work->path, "draft");
    return tool_run(&(struct tool){arguments, &jail, jail.output}, error);
}

static bool add_layer(const struct work *work, const char *image, struct error *error) {
    return run_in_draft(work,
                        TOOL_WORDS("umoci", "raw", "add-layer", "--history.created_by", "netpolicy snapshot",
                                   "--image", image, (LAYER_FILE)),
                        error);
}

static bool link_layout(const struct work *work, const char *from, const char *to, struct error *error) {
    return fetch_linked_layout(work, path_absolute(work->store->arena, work->path, from), to, error);
}

/* Makes the layout "made" in the work folder. */
static bool build_layout(const struct work *work, const struct snapshot_source *source, struct error *error) {
    const struct store *store = work->store;
    const char *folder = work_make_folder(work, "draft", error);
    return folder &&
           fetch_linked_layout(work, cache_path(store, source->digest, "layout"), "draft/layout", error) &&
           pack_layer(store, source, folder, error) && add_layer(work, LAYOUT ":" LAYOUT_TAG, error) &&
           run_in_draft(work, TOOL_WORDS("umoci", "gc", "--layout", (LAYOUT)), error) &&
           link_layout(work, "draft/layout", "made", error);
}

/* Puts the snapshot in the cache, so that no launch waits for it. Only its own layer is unpacked, unless the
 * chain of bases would grow too long. umoci unpacks whole images, so that layer is made into one. */
static bool add_to_cache(const struct work *work, const char *base_digest, struct image *image,
                         struct error *error) {
    const struct store *store = work->store;
    AUTO_IMAGE struct image base = {0};
    if (!cache_hold(store, base_digest, &base))
        return fail(error, "the sandbox's image has left the cache");
    if (!cache_unpack(store, &base, error) || !work_make_folder(work, "entry", error) ||
        !link_layout(work, "made", "entry/layout", error))
        return false;
    if (base.roots.count == IMAGE_ROOT_LIMIT)
        return cache_add(work, NULL, image, error);
    struct increment increment = {&base, path_absolute(store->arena, work->path, "lone")};
    return run_in_draft(work, TOOL_WORDS("umoci", "init", "--layout", (LONE_LAYOUT)), error) &&
           run_in_draft(work, TOOL_WORDS("umoci", "new", "--image", (LONE_LAYOUT ":" LAYOUT_TAG)), error) &&
           add_layer(work, LONE_LAYOUT ":" LAYOUT_TAG, error) &&
           link_layout(work, "draft/lone", "lone", error) && cache_add(work, &increment, image, error);
}

/* After an exchange, the former snapshot goes with the work folder. */
static bool keep_in_store(const struct work *work, const char *layout, const struct snapshot_target *target,
                          struct error *error) {
    const char *path = target->reference.path;
    if (!work_publish(work, layout, path, RENAME_NOREPLACE, error) &&
        !(errno == EEXIST && (target->may_replace ? work_publish(work, layout, path, RENAME_EXCHANGE, error)
                                                  : refuse_taken(error))))
        return false;
    struct tag former;
    if (tag_read(work->store, target->reference.name, &former)) {
        tag_remove(work->store, former.name);
        cache_remove_if_nameless(work->store, former.digest);
    }
    return true;
}

/* The snapshot is what counts. A launch can still unpack one that is not in the cache. */
static bool keep_ready(const struct work *work, const char *layout, const char *base_digest,
                       const struct snapshot_target *target, struct error *error) {
    const struct store *store = work->store;
    AUTO_IMAGE struct image cached = {0};
    AUTO_IMAGE struct image named = {0};
    struct error problem;
    bool is_cached = add_to_cache(work, base_digest, &cached, &problem);
    if (!keep_in_store(work, layout, target, error)) {
        image_close(&cached);
        if (is_cached)
            cache_remove_if_nameless(store, cached.digest);
        return false;
    }
    /* Opening it records which image the name stands for. */
    if (!is_cached || !image_open(store->arena, target->reference.name, &store->ids, &named, &problem))
        log_line("the snapshot is saved, but its first launch must unpack it: %s", problem.text);
    return true;
}

static bool copy_out(const struct work *work, const char *layout, const char *destination,
                     struct error *error) {
    const char *source = arena_format(work->store->arena, "oci:%s:" LAYOUT_TAG, layout);
    return tool_run(&(struct tool){TOOL_WORDS("skopeo", "--insecure-policy", "--tmpdir", work->path, "copy",
                                              "--quiet", source, destination)},
                    error);
}

/* A new archive or layout is written beside its place and renamed. In a layout that exists, skopeo changes
 * the index last. */
static bool export(const struct work *work, const char *layout, const struct snapshot_target *target,
                   struct error *error) {
    struct arena *arena = work->store->arena;
    const struct reference *reference = &target->reference;
    bool is_archive = has_prefix(reference->name, "oci-archive:");
    const char *given_tag = strchr(strchr(reference->name, ':') + 1, ':');
    const char *tag = given_tag ? given_tag : ":" LAYOUT_TAG;
    if (!is_archive && folder_has(AT_FDCWD, reference->path))
        return copy_out(work, layout, arena_format(arena, "oci:%s%s", reference->path, tag), error);
    const char *draft = work_name_draft(work, reference->path);
    if (!draft || (is_archive ? mknod(draft, S_IFREG | 0666, 0) : mkdir(draft, 0777)) < 0)
        return fail(error, "cannot write in %s: %m", path_parent(arena, reference->path));
    const char *destination = arena_format(arena, "%s:%s%s", is_archive ? "oci-archive" : "oci", draft, tag);
    return copy_out(work, layout, destination, error) &&
           work_publish(work, draft, reference->path, target->may_replace ? 0 : RENAME_NOREPLACE, error);
}

bool snapshot_save(const struct store *store, const struct snapshot_source *source,
                   const struct snapshot_target *target, const char **digest, struct error *error) {
    struct image image;
    if (!digest_digits(source->digest) || !folder_has(AT_FDCWD, cache_path(store, source->digest, NULL)))
        return fail(error,
                    "the sandbox's image is not in %s; use the HOME and XDG_STATE_HOME that started it",
                    store->path);
    AUTO_WORK struct work work = {0};
    AUTO_BUFFER struct buffer description = {0};
    if (!tool_require("umoci", error) || !work_begin(store, &work, error) ||
        !build_layout(&work, source, error))
        return false;
    const char *layout = path_absolute(store->arena, work.path, "made");
    if (!cache_describe(&work, layout, &description, &image, error))
        return false;
    *digest = image.digest;
    return target->reference.kind == SOURCE_SNAPSHOT
               ? keep_ready(&work, layout, source->digest, target, error)
               : export(&work, layout, target, error);
}
