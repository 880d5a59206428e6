/* Whatever a sandbox sends to `netpolicy cp`, nothing appears beside the destination or behind a link in it,
 * no draft stays, and all that is made is a file, a folder or a link with no special mode. */
#include "base/file.h"
#include "base/walk.h"
#include "init/archive/unpack.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    ROOM = 4 * 1024 * 1024
};

static void check_folder(struct folder *folder, void *draft) {
    vector_each (entry, &folder->entries) {
        struct stat status;
        assert(fstatat(folder->descriptor, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0);
        assert(S_ISDIR(status.st_mode) || S_ISLNK(status.st_mode) ||
               (S_ISREG(status.st_mode) && status.st_nlink == 1));
        assert(!(status.st_mode & (S_ISUID | S_ISGID | S_ISVTX)) && status.st_size <= ROOM);
        assert(strcmp(entry->name, draft) != 0);
    }
}

static size_t count_entries(int parent, const char *name) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int folder = folder_open(parent, name);
    return folder_list(&arena, folder).count;
}

static void unpack(int top, struct slice input) {
    AUTO_CLOSE int stream = descriptor_holding(input);
    struct error error;
    struct unpacking unpacking = {
        .input = stream, .allowed_modes = ALLPERMS, .room = ROOM, .most_items = 1000, .error = &error};
    archive_unpack(&unpacking, &(struct destination){top, "copy", "copy"});
    assert(count_entries(top, "outside") == 0 && count_entries(top, ".") == 1U + folder_has(top, "copy"));
    folder_walk(top, ".", check_folder, unpacking.draft);
}

/* The second copy meets the links of the first. */
void fuzz(struct slice input) {
    char path[] = "/tmp/archive-fuzz-XXXXXX";
    AUTO_CLOSE int top = folder_open(AT_FDCWD, mkdtemp(path));
    assert(mkdirat(top, "outside", 0700) == 0);
    unpack(top, input);
    unpack(top, input);
    folder_remove(AT_FDCWD, path);
}
