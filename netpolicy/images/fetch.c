#include "netpolicy/images/fetch.h"

#include "base/file.h"
#include "base/folder.h"
#include "conf/model/locations.h"
#include "netpolicy/images/engines.h"
#include "netpolicy/images/tool.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* An OCI layout cannot hold signatures, which skopeo has checked by then, and umoci reads only gzip. */
#define COPY_WORDS "copy", "--remove-signatures", "--dest-compress-format=gzip"

enum {
    INDEX_LIMIT = 4 << 20
};

/* These are copied, since a new link would change the stamp of the original. */
static bool copy_small_file(const struct work *work, int from, const char *layout, const char *name,
                            struct error *error) {
    AUTO_BUFFER struct buffer content = {0};
    const char *path = path_absolute(work->store->arena, layout, name);
    if (!folder_read_file(from, name, INDEX_LIMIT, &content))
        return fail(error, "cannot read its %s: %m", name);
    return file_write(path, 0644, buffer_slice(&content), error) &&
           (chmod(path, 0644) == 0 || fail(error, "cannot write %s: %m", path));
}

bool fetch_linked_layout(const struct work *work, const char *layout, const char *name, struct error *error) {
    struct arena *arena = work->store->arena;
    AUTO_CLOSE int from = folder_open(AT_FDCWD, layout);
    AUTO_CLOSE int blobs = folder_open_below(from, "/blobs/sha256", O_RDONLY | O_DIRECTORY, 0);
    entry_vector entries = {0};
    if (blobs < 0 || !folder_read(arena, blobs, &entries))
        return fail(error, "cannot read %s: %m", layout);
    const char *top = work_make_folder(work, name, error);
    const char *links = top && work_make_folder(work, arena_format(arena, "%s/blobs", name), error)
                            ? work_make_folder(work, arena_format(arena, "%s/blobs/sha256", name), error)
                            : NULL;
    if (!links)
        return false;
    vector_each (entry, &entries)
        if (linkat(blobs, entry->name, AT_FDCWD, path_absolute(arena, links, entry->name), 0) < 0)
            return fail(error, "cannot link the blobs of %s: %m", layout);
    return copy_small_file(work, from, top, "oci-layout", error) &&
           copy_small_file(work, from, top, "index.json", error);
}

static const char *find_signature_policy(struct arena *arena) {
    const char *home = location_home(arena);
    const char *own = home ? path_absolute(arena, home, ".config/containers/policy.json") : NULL;
    return own && access(own, F_OK) == 0 ? own : "/etc/containers/policy.json";
}

/* A file needs no login and no network, so skopeo reads it in the jail. */
static bool copy_from_file(const struct work *work, const struct reference *reference, const char *folder,
                           struct error *error) {
    struct jail jail = jail_with_ids(&work->store->ids, JAIL_NO_POWER);
    jail.source = reference->path;
    jail.output = folder;
    jail.signature_policy = find_signature_policy(work->store->arena);
    struct stat source;
    /* Root's jail runs as another user, so it needs leave to read the files of the source's owner. */
    if (privilege_is_root() && stat(reference->telltale, &source) == 0) {
        jail.pairs[jail.pair_count++] = (struct id_pair){{1, 1}, {source.st_uid, source.st_gid}};
        jail.power = JAIL_READS_ALL_FILES;
    }
    return tool_run(
        &(struct tool){TOOL_WORDS("skopeo", "--tmpdir", (JAIL_OUTPUT), COPY_WORDS, reference->for_skopeo,
                                  ("oci:" JAIL_OUTPUT "/layout:" LAYOUT_TAG)),
                       &jail, folder},
        error);
}

static void add_advice(struct error *error) {
    struct error cause = *error;
    if (strstr(cause.text, "manifest unknown") || strstr(cause.text, "name unknown"))
        error_set(error, "the registry has no such image (%s)", cause.text);
    else if (strstr(cause.text, "unauthorized") || strstr(cause.text, "authentication required") ||
             strstr(cause.text, "denied: "))
        error_set(error, "the registry refused the login, or has no such image; try `skopeo login` (%s)",
                  cause.text);
}

static bool copy_as_caller(const struct work *work, const struct reference *reference, const char *folder,
                           struct error *error) {
    const char *destination = arena_format(work->store->arena, "oci:%s/layout:" LAYOUT_TAG, folder);
    if (strchr(folder, ':'))
        return fail(error, "skopeo cannot write below %s, which has a colon in its path", work->store->path);
    if (tool_run(&(struct tool){TOOL_WORDS("skopeo", "--tmpdir", folder, COPY_WORDS, "--src-daemon-host",
                                           docker_host(), reference->for_skopeo, destination),
                                .folder = folder},
                 error))
        return true;
    if (reference->kind == SOURCE_REGISTRY)
        add_advice(error);
    return false;
}

bool fetch_layout(const struct work *work, const struct reference *reference, const char *name,
                  struct error *error) {
    struct arena *arena = work->store->arena;
    if (reference->kind == SOURCE_SNAPSHOT)
        return fetch_linked_layout(work, reference->path, name, error);
    const char *folder = work_make_folder(work, "fetched", error);
    if (!folder || !tool_require("skopeo", error))
        return false;
    log_line("fetching %s", reference->name);
    if (!(reference->kind == SOURCE_FILE ? copy_from_file : copy_as_caller)(work, reference, folder, error))
        return false;
    /* Only the layout's own files come out of the folder that skopeo could write. */
    return fetch_linked_layout(work, path_absolute(arena, folder, "layout"), name, error);
}
