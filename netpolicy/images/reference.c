#include "netpolicy/images/reference.h"

#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/host/stamps.h"
#include "netpolicy/images/engines.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SNAPSHOT_NAME_LIMIT = 128
};

static const struct transport {
    const char *prefix;
    enum source_kind kind;
    const char *telltale; /* below the path */
} transports[] = {
    {"docker://", SOURCE_REGISTRY},          {"oci:", SOURCE_FILE, "/index.json"},
    {"dir:", SOURCE_FILE, "/manifest.json"}, {"oci-archive:", SOURCE_FILE, ""},
    {"docker-archive:", SOURCE_FILE, ""},    {"docker-daemon:", SOURCE_DOCKER},
    {"containers-storage:", SOURCE_PODMAN},
};

bool reference_is_snapshot_name(const char *text) {
    return ascii_is_alphanumeric(text[0]) && slice_is_word(slice_of(text), "._-") &&
           strlen(text) <= SNAPSHOT_NAME_LIMIT;
}

struct reference reference_of_snapshot(const struct store *store, const char *name) {
    const char *path = image_store_path(store, STORE_SNAPSHOTS, name);
    return (struct reference){SOURCE_SNAPSHOT, name, NULL, path,
                              path_absolute(store->arena, path, "index.json")};
}

/* With either a tag or a digest. skopeo refuses both, where Docker goes by the digest. */
static const char *complete_name(struct arena *arena, const char *name) {
    const char *slash = strrchr(name, '/');
    const char *last = slash ? slash : name;
    const char *digest = strchr(last, '@');
    if (digest)
        return arena_format(arena, "%.*s%s", (int)(last + strcspn(last, ":@") - name), name, digest);
    return strchr(last, ':') ? name : arena_format(arena, "%s:latest", name);
}

static bool parse_name(struct arena *arena, const struct transport *transport, const char *name,
                       struct reference *reference, struct error *error) {
    if (!ascii_is_alphanumeric(name[0]) || !slice_is_word(slice_of(name), "._-/:@"))
        return fail(error, "that is not an image's name; a path needs oci:, oci-archive: or docker-archive: "
                           "in front");
    name = complete_name(arena, name);
    const char *whole = arena_format(arena, "%s%s", transport->prefix, name);
    *reference =
        (struct reference){transport->kind, transport->kind == SOURCE_REGISTRY ? name : whole, whole};
    return true;
}

/* As skopeo reads it, the path ends at the first colon, except for dir:. */
static bool parse_path(struct arena *arena, const struct transport *transport, const char *rest,
                       struct reference *reference, struct error *error) {
    const char *ends = strcmp(transport->prefix, "dir:") == 0 ? "" : ":";
    size_t length = strcspn(rest, ends);
    const char *path = path_absolute(arena, NULL, arena_copy(arena, rest, length));
    AUTO_FREE char *canonical = realpath(path, NULL);
    if (canonical)
        path = arena_format(arena, "%s", canonical);
    if (!length || strpbrk(path, ends))
        return fail(error, "it needs a path, with no colon in the name of any folder above it");
    const char *name = arena_format(arena, "%s%s%s", transport->prefix, path, rest + length);
    *reference = (struct reference){SOURCE_FILE, name, name, path,
                                    arena_format(arena, "%s%s", path, transport->telltale)};
    return true;
}

bool reference_parse(const struct store *store, const char *text, struct reference *reference,
                     struct error *error) {
    if (strlen(text) >= PATH_MAX)
        return fail(error, "its name is too long");
    *reference = reference_of_snapshot(store, text);
    if (reference_is_snapshot_name(text) && folder_has(AT_FDCWD, reference->path))
        return true;
    for (const struct transport *transport = transports; transport < transports + COUNT_OF(transports);
         transport++) {
        struct slice rest = slice_of(text);
        if (!slice_take_prefix(&rest, slice_of(transport->prefix)))
            continue;
        if (transport->kind == SOURCE_PODMAN) {
            *reference = (struct reference){SOURCE_PODMAN, text, text};
            return true;
        }
        return (transport->kind == SOURCE_FILE ? parse_path : parse_name)(store->arena, transport, rest.data,
                                                                          reference, error);
    }
    return parse_name(store->arena, &transports[0], text, reference, error);
}

bool reference_stamp(const struct store *store, const struct reference *reference, const char **stamp,
                     struct error *error) {
    *stamp = "";
    if (reference->kind == SOURCE_DOCKER)
        return docker_stamp(store->arena, strchr(reference->name, ':') + 1, stamp, error);
    if (reference->kind == SOURCE_PODMAN)
        return podman_stamp(store->arena, reference->name, stamp, error);
    if (!reference->telltale)
        return true;
    AUTO_CLOSE int file = open(reference->telltale, O_PATH | O_CLOEXEC);
    if (file < 0)
        return fail(error, "cannot read %s: %m", reference->telltale);
    *stamp = stamp_take(store->arena, file, "", STAMP_CHANGED);
    return file_require_regular(reference->telltale, error);
}
