#include "netpolicy/oci/files.h"

#include "base/file.h"
#include "base/walk.h"
#include "certs/bundle.h"
#include "netpolicy/mounts/layout.h"
#include "netpolicy/network/name_service.h"
#include "netpolicy/oci/document.h"
#include "netpolicy/oci/record.h"
#include "netpolicy/rootfs/trust.h"

#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#define AUTHORITY CERTIFICATE_FOLDER "/" AUTHORITY_NAME
#define TMPFS_SOURCE "netpolicy-oci"
#define LOCAL_AUTHORITY "/usr/local/share/ca-certificates/credproxy.crt"
#define RED_HAT_ANCHORS "/etc/pki/ca-trust/source/anchors"
#define SELINUX_ATTRIBUTE "security.selinux"
#define RED_HAT_BUNDLE CERTIFICATE_FOLDER "/ca-bundle.crt"

struct furnishing {
    struct arena *arena;
    const char *folder; /* on the host */
    struct value *mounts;
    struct links_inside *links;
    struct error *error;
};

void container_files_forget(struct arena *arena, struct value *config) {
    struct error ignored;
    const char *top = container_record_top(arena, &ignored);
    value_vector *mounts = &value_ensure(arena, config, "mounts", VALUE_LIST)->items;
    size_t kept = 0;
    vector_each (mount, mounts) {
        const char *source = value_get_text(*mount, "source");
        if (!source || !top || (strcmp(source, TMPFS_SOURCE) != 0 && !path_below(top, source)))
            mounts->items[kept++] = *mount;
    }
    mounts->count = kept;
}

/* It goes before the user's mounts below it, and after all others, so that it hides none and none hides it.
 */
static void add_mount(const struct furnishing *furnishing, const char *type, const char *source,
                      const char *destination, const string_vector *options) {
    struct arena *arena = furnishing->arena;
    struct value *mount = value_add(arena, furnishing->mounts, NULL, value_new(arena, VALUE_MAP, NULL));
    value_put_text(arena, mount, "destination", destination);
    value_put_text(arena, mount, "type", type);
    value_put_text(arena, mount, "source", source);
    document_put_texts(arena, mount, "options", options);

    value_vector *mounts = &furnishing->mounts->items;
    value_vector below = {0};
    size_t kept = 0;
    vector_each (other, mounts) {
        const char *place = value_get_text(*other, "destination");
        if (place && slice_of(path_below(destination, place)).length)
            vector_push(arena, &below, *other);
        else
            mounts->items[kept++] = *other;
    }
    vector_each (other, &below)
        mounts->items[kept++] = *other;
}

/* In a user namespace, a mount must keep each of these flags that the host has on /run. */
static void show(const struct furnishing *furnishing, const char *path, const char *destination) {
    static const char *options[] = {"bind", "ro", "nosuid", "nodev", "noexec"};
    add_mount(furnishing, "bind", arena_format(furnishing->arena, "%s%s", furnishing->folder, path),
              destination, &(string_vector){options, COUNT_OF(options)});
}

static bool store(const struct furnishing *furnishing, const char *path, struct slice content) {
    const char *stored = arena_format(furnishing->arena, "%s%s", furnishing->folder, path);
    return folder_make_parent(stored, 0755, furnishing->error) &&
           file_write(stored, 0644, content, furnishing->error);
}

static bool add_mounted(const struct furnishing *furnishing, const char *path, struct slice content) {
    show(furnishing, path, path);
    return store(furnishing, path, content);
}

static bool add_linked(const struct furnishing *furnishing, const char *path, struct slice content) {
    vector_push(furnishing->arena, &furnishing->links->paths, arena_format(furnishing->arena, "%s", path));
    return store(furnishing, links_inside_place(furnishing->arena, path), content);
}

static bool add_second_name(const struct furnishing *furnishing, const char *path, const char *first) {
    vector_push(furnishing->arena, &furnishing->links->paths, path);
    return symlink(basename(first), arena_format(furnishing->arena, "%s%s", furnishing->folder, path)) == 0 ||
           fail(furnishing->error, "cannot make the link %s: %m", path);
}

/* update-ca-certificates writes a new bundle over our link, and adds what it finds in such a place. A folder
 * that the user has mounted is not ours to put a file in. */
static void offer_to_new_bundles(const struct furnishing *furnishing, const char *path) {
    vector_each (mount, &furnishing->mounts->items) {
        const char *place = value_get_text(*mount, "destination");
        if (place && path_below(place, path))
            return;
    }
    show(furnishing, AUTHORITY, path);
}

/* Nothing can be renamed onto a mounted file, so a mount on the bundle itself would make the installation of
 * ca-certificates fail. The container gets a copy of the folder in memory, with links in it. */
static bool add_trust(const struct furnishing *furnishing, const struct control_message *message) {
    static const char *options[] = {"nosuid", "nodev", "mode=755", "size=16m", "tmpcopyup"};
    add_mount(furnishing, "tmpfs", TMPFS_SOURCE, CERTIFICATE_FOLDER,
              &(string_vector){options, COUNT_OF(options)});
    AUTO_TRUST struct trust trust = {0};
    AUTO_BUFFER struct buffer bundle = {0};
    AUTO_BUFFER struct buffer policy = {0};
    if (!trust_read(message, &trust, furnishing->error) || !bundle_begin(&bundle, furnishing->error))
        return false;
    buffer_append(&bundle, trust.authority);
    trust_format_browser_policy(trust.authority, &policy);
    for (const char *const *path = trust_browser_policy_paths; *path; path++)
        show(furnishing, trust_browser_policy_paths[0], *path);
    offer_to_new_bundles(furnishing, LOCAL_AUTHORITY);
    if (access(arena_format(furnishing->arena, "%s" RED_HAT_ANCHORS, furnishing->links->root), F_OK) == 0)
        offer_to_new_bundles(furnishing, RED_HAT_ANCHORS "/" AUTHORITY_NAME);
    return add_linked(furnishing, bundle_paths[0], buffer_slice(&bundle)) &&
           add_second_name(furnishing, RED_HAT_BUNDLE, bundle_paths[0]) &&
           add_linked(furnishing, trust.hashed_path, trust.authority) &&
           store(furnishing, AUTHORITY, trust.authority) &&
           store(furnishing, SANDBOX_JAVA_STORE, buffer_slice(&trust.java_store)) &&
           store(furnishing, trust_browser_policy_paths[0], buffer_slice(&policy));
}

/* Under SELinux a container reads only files with its own label. A file that cannot take it stays closed. */
static void label_entries(struct folder *folder, void *label) {
    vector_each (entry, &folder->entries) {
        const char *path =
            arena_format(folder->arena, "/proc/self/fd/%d/%s", folder->descriptor, entry->name);
        lsetxattr(path, SELINUX_ATTRIBUTE, label, strlen(label) + 1, 0);
    }
    fsetxattr(folder->descriptor, SELINUX_ATTRIBUTE, label, strlen(label) + 1, 0);
}

bool container_files_add(struct arena *arena, struct value *config, const char *record,
                         const struct sandbox_spec *spec, const struct control_message *trust,
                         struct links_inside *links, struct error *error) {
    struct furnishing furnishing = {arena, arena_format(arena, "%s" RECORD_FILES, record),
                                    value_ensure(arena, config, "mounts", VALUE_LIST), links, error};
    show(&furnishing, "", IMAGE_OWN_FILES);
    bool is_added = add_mounted(&furnishing, "/etc/resolv.conf", SLICE(SANDBOX_RESOLV_CONF)) &&
                    add_trust(&furnishing, trust);
    vector_each (file, &spec->files)
        is_added = is_added && (file->path[0] == '~' || strcmp(file->path, SANDBOX_GIT_SETTINGS) == 0
                                    ? add_linked(&furnishing, file->path, slice_of(file->text))
                                    : add_mounted(&furnishing, file->path, slice_of(file->text)));
    const char *label = value_get_text(value_get(config, "linux"), "mountLabel");
    if (slice_of(label).length)
        folder_walk(AT_FDCWD, furnishing.folder, label_entries, (void *)label);
    return is_added;
}
