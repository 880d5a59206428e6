#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/agent/downloads.h"
#include "tests/unit/support.h"

#include <fcntl.h>
#include <stdlib.h>

static void check(const char *files, const char *expected) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer names = {0};
    char top[] = "/tmp/downloads-XXXXXX";
    struct error error;
    cr_assert(mkdtemp(top));
    for (struct slice rest = slice_of(files), file; (file = slice_take_word(&rest, " ")).length;) {
        const char *path = arena_format(&arena, "%s/%.*s", top, SLICE_ARGS(file));
        cr_assert(folder_make_parent(path, 0700, &error) && file_write(path, 0600, SLICE(""), &error));
    }
    string_vector presets = downloads_for_project(&arena, top);
    folder_remove(AT_FDCWD, top);
    vector_each (preset, &presets)
        buffer_append_format(&names, "%s ", *preset);
    assert_slice(slice_trim(buffer_slice(&names)), expected);
}

Test(downloads, each_preset_is_named_once) {
    check("README.md requirements.md", "");
    check("yarn.lock package.json web/bun.lockb requirements-dev.txt", "npm pypi");
    check("services/a/go.sum libs/native/core/Cargo.lock environment.yml", "crates go conda");
}

Test(downloads, dependencies_and_deep_folders_do_not_count) {
    check("go.mod node_modules/a/package.json .venv/x/setup.py vendor/a/Cargo.toml a/b/c/d/pixi.lock", "go");
}
