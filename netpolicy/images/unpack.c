#include "netpolicy/images/unpack.h"

#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/images/tool.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

bool unpack_layout(const struct work *work, const char *layout, string_vector base, const char *name,
                   struct error *error) {
    const struct store *store = work->store;
    struct jail jail = jail_with_ids(&store->ids, JAIL_OWNS_ALL_FILES);
    jail.input = layout;
    jail.base = base;
    if (!(jail.output = work_make_folder(work, name, error)))
        return false;
    uint64_t size = 0;
    const char *const *arguments = TOOL_WORDS(
        "umoci", "--log=error", "raw", "unpack", store->ids.count ? "--rootless=false" : "--rootless",
        "--image", (JAIL_INPUT ":" LAYOUT_TAG), base.count ? JAIL_OVERLAY : JAIL_OUTPUT_ROOT);
    if (!tool_run(&(struct tool){arguments, &jail, jail.output, .written = &size}, error)) {
        if (strstr(error->text, "chown") && strstr(error->text, "invalid argument"))
            error_add_context(error, "a file's owner is above %d, the highest id in a sandbox",
                              IDS_FOR_IMAGE);
        return fail_within(error, "cannot unpack it");
    }
    /* umoci could write this folder, so nothing in it is followed. */
    AUTO_CLOSE int top = folder_open(AT_FDCWD, jail.output);
    AUTO_CLOSE int root = folder_open_below(top, "/root", O_PATH | O_DIRECTORY, 0);
    if (root < 0)
        return fail(error, "its root is not a folder");
    return symlinkat(arena_format(store->arena, "%" PRIu64, size), top, "size") == 0 ||
           fail(error, "cannot record its size: %m");
}
