#include "netpolicy/sandbox/on_image.h"

#include "base/file.h"
#include "base/system_calls.h"
#include "certs/bundle.h"
#include "init/protocol.h"
#include "netpolicy/limits/limits.h"
#include "netpolicy/rootfs/layers.h"

#include <limits.h>

#define APT_FOLDER "/etc/apt"
#define APT_SETTINGS APT_FOLDER "/apt.conf.d/00sandbox"

enum {
    VARIABLE_LIMIT = 1000
};

/* The preset `apt` brings the host's sources and keys, which may be of another distribution than the image.
 */
static void drop_hosts_apt(struct plan *plan, struct sandbox_spec *spec) {
    size_t kept = 0;
    vector_each (file, &spec->files)
        if (!path_below(APT_FOLDER, file->path))
            spec->files.items[kept++] = *file;
    bool has_preset = kept < spec->files.count;
    spec->files.count = kept;

    string_vector *mounted = &plan->settings.lists[SETTING_READ_ONLY];
    size_t policys = spec->settings.lists[SETTING_READ_ONLY].count; /* the flags come after these */
    kept = 0;
    for (size_t i = 0; i < mounted->count; i++)
        if (!has_preset || i >= policys || !path_below(APT_FOLDER, mounted->items[i]) ||
            strchr(mounted->items[i], ':'))
            mounted->items[kept++] = mounted->items[i];
    mounted->count = kept;
}

bool on_image_open(struct plan *plan, struct sandbox_spec *spec, struct error *error) {
    const string_vector *named = &plan->settings.lists[SETTING_IMAGE];
    if (!named->count)
        return true;
    struct image *image = arena_new(plan->arena, sizeof *image);
    plan->image_ids = ids_for_images();
    if (!image_open(plan->arena, named->items[named->count - 1], &plan->image_ids, image, error))
        return false;
    plan->root.image = image;
    if (image->environment.count > VARIABLE_LIMIT)
        return fail(error, "the image has more than %d variables", VARIABLE_LIMIT);
    if (strlen(image->working_directory) >= PATH_MAX)
        return fail(error, "the image's working folder has a path of more than %d bytes", PATH_MAX - 1);
    drop_hosts_apt(plan, spec);
    return true;
}

const char *on_image_working_directory(const struct plan *plan) {
    const char *named = plan->root.image ? plan->root.image->working_directory : "";
    return named[0] ? path_tidy(plan->arena, path_absolute(plan->arena, "/", named), true)
                    : SANDBOX_WORKSPACE;
}

/* Look-ups of SRV records would be reported as refusals, and gVisor lets dpkg take no terminal. apt checks
 * that it has become its own user, which it cannot where there is only one. */
static void add_apt_settings(struct plan *plan) {
    const char *text =
        arena_format(plan->arena,
                     "Acquire::EnableSrvRecords \"false\";\nDpkg::Use-Pty \"false\";\n"
                     "Acquire::https::CAInfo \"" IMAGE_OWN_FILES "%s\";\n%s",
                     bundle_paths[0], plan_has_one_user(plan) ? "APT::Sandbox::User \"root\";\n" : "");
    generated_files_add(plan->arena, &plan->root.files, APT_SETTINGS, slice_of(text));
}

static bool add_mount(struct plan *plan, enum mount_kind kind, const char *source, const char *target,
                      struct error *error) {
    struct mount mount = {.kind = kind, .source = source, .target = target, .tree = -1};
    if (stat(source, &mount.status) < 0)
        return fail(error, "cannot mount %s: %m", source);
    vector_push(plan->arena, &plan->mounts.system, mount);
    return true;
}

/* If the launcher is killed, the next command that opens the store removes the folder. */
static bool add_layer_on_disk(struct plan *plan, struct error *error) {
    struct store *store = arena_new(plan->arena, sizeof *store);
    if (!image_store_open(plan->arena, &plan->image_ids, store, error) ||
        !work_begin(store, &plan->layer_on_disk, error))
        return false;
    const char *folder = work_make_folder(&plan->layer_on_disk, "layer", error);
    return folder && add_mount(plan, MOUNT_SCRATCH, folder, LAYERS_STORE, error);
}

bool on_image_add_mounts(struct plan *plan, struct error *error) {
    add_apt_settings(plan);
    const string_vector *roots = &plan->root.image->roots;
    for (size_t i = 0; i < roots->count; i++)
        if (!add_mount(plan, MOUNT_SYSTEM, roots->items[i], layers_place_of(plan->arena, i, roots->count),
                       error))
            return false;
    return limits_root_size(&plan->settings) || add_layer_on_disk(plan, error);
}

void on_image_keep_git_settings(struct plan *plan) {
    vector_each (file, &plan->root.files)
        if (strcmp(file->path, SANDBOX_GIT_SETTINGS) == 0)
            *file = (struct generated_file){
                IMAGE_GIT_SETTINGS,
                arena_format(plan->arena, "[include]\n\tpath = " SANDBOX_GIT_SETTINGS "\n%s", file->text)};
}

void on_image_close(struct plan *plan) {
    descriptor_close(&plan->root.writable_layer);
    work_end(&plan->layer_on_disk);
    if (plan->root.image)
        image_close(plan->root.image);
}

bool on_image_choose_ids(const struct plan *plan, struct id_pair *pairs, size_t *count, struct error *error) {
    *count = ids_pairs(&plan->image_ids, pairs);
    if (!plan_uses_gvisor(plan) || plan->image_ids.count)
        return true;
    *count = 2; /* gVisor's kernel runs as `nobody`, and its file server as root, who is mapped already */
    return gvisor_add_ids(plan->is_started_by_root, pairs, error);
}

/* runsc needs its capabilities and its own users, so there the filter alone keeps the files' owners. */
bool on_image_drop_privilege(const struct plan *plan, struct error *error) {
    bool has_one_user = plan_has_one_user(plan);
    if (has_one_user && !system_calls_restrict(FILTER_ONE_OWNER, error))
        return false;
    if (plan_uses_gvisor(plan))
        return true;
    return privilege_keep(has_one_user ? IMAGE_CAPABILITIES & ~IMAGE_CAPABILITIES_OVER_USERS
                                       : IMAGE_CAPABILITIES,
                          error) &&
           (!has_one_user || system_calls_restrict(FILTER_ONE_USER, error));
}
