#include "base/file.h"
#include "base/walk.h"
#include "tests/unit/support.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    NOBODY = 65534
};

static char place[] = "/tmp/walk-test-XXXXXX";

/* Permissions mean nothing to root, so the tests run as another user. */
static void enter_place(void) {
    cr_assert(mkdtemp(place) && chdir(place) == 0);
    if (geteuid() == 0)
        cr_assert(chown(".", NOBODY, NOBODY) == 0 && seteuid(NOBODY) == 0);
    cr_assert(mkdir("top", 0700) == 0 && mkdir("outside", 0700) == 0 && mkdir("outside/secret", 0700) == 0);
}

static void leave_place(void) {
    cr_expect_eq(seteuid(getuid()), 0);
    folder_remove(AT_FDCWD, place);
}

TestSuite(walk, .init = enter_place, .fini = leave_place);

/* Makes top/d/d/..., with an empty folder "e" beside each "d". */
static void nest(size_t depth, mode_t mode) {
    AUTO_CLOSE int folder = folder_open(AT_FDCWD, "top");
    while (depth--) {
        AUTO_CLOSE int outer = folder;
        cr_assert(mkdirat(outer, "d", 0700) == 0 && mkdirat(outer, "e", mode) == 0);
        folder = folder_open(outer, "d");
        cr_assert_eq(fchmod(outer, mode), 0);
    }
}

static void list_leaving(struct folder *folder, void *list) {
    buffer_append_format(list, "%s) ", folder->path);
}

static void list_folder(struct folder *folder, void *list) {
    buffer_append_format(list, "(%s<%s ", folder->path, folder->inherited ? (char *)folder->inherited : "-");
    folder->inherited = (void *)folder->path;
    folder->leave = list_leaving;
    vector_each (entry, &folder->entries)
        entry->is_skipped = strcmp(entry->name, "skipped") == 0;
}

static void count_folder(struct folder *folder, void *count) {
    cr_assert_null(entries_find(&folder->entries, "secret"), "the walk left the tree at %s", folder->path);
    ++*(size_t *)count;
}

static size_t count_folders(bool is_whole) {
    size_t count = 0;
    cr_assert_eq(folder_walk(AT_FDCWD, "top", count_folder, &count), is_whole);
    return count;
}

Test(walk, goes_depth_first_and_follows_no_link) {
    cr_assert(mkdir("top/a", 0700) == 0 && mkdir("top/a/b", 0700) == 0 && mkdir("top/skipped", 0700) == 0 &&
              symlink("../outside", "top/link") == 0 && mkfifo("top/pipe", 0600) == 0);
    AUTO_BUFFER struct buffer list = {0};
    cr_assert(folder_walk(AT_FDCWD, "top/link", list_folder, &list));
    cr_assert(folder_walk(AT_FDCWD, "missing", list_folder, &list));
    cr_assert(folder_walk(AT_FDCWD, "top", list_folder, &list));
    assert_slice(buffer_slice(&list), "(<- (/a< (/a/b</a /a/b) /a) ) ");
}

Test(walk, reads_a_locked_folder_and_locks_it_again) {
    nest(100, 0);
    cr_assert(folder_open(AT_FDCWD, "top") < 0 && errno == EACCES);
    cr_assert_eq(count_folders(true), 201);
    struct stat status;
    cr_assert(stat("top", &status) == 0 && (status.st_mode & ALLPERMS) == 0);
}

static void swap_subfolders(struct folder *folder, void *count) {
    count_folder(folder, count);
    cr_assert(rmdir("top/gone") == 0 && rmdir("top/link") == 0 && symlink("../outside", "top/link") == 0);
}

Test(walk, passes_over_a_folder_that_vanishes_or_becomes_a_link) {
    cr_assert(mkdir("top/gone", 0700) == 0 && mkdir("top/link", 0700) == 0);
    cr_assert_eq(count_folders(true), 3);
    size_t count = 0;
    cr_assert(folder_walk(AT_FDCWD, "top", swap_subfolders, &count));
    cr_assert_eq(count, 1);
}

Test(walk, needs_few_descriptors_at_any_depth) {
    nest(PATH_MAX / 2 - 1, 0700);
    AUTO_ARENA struct arena arena = {0};
    entry_vector open_now = {0};
    struct rlimit limit;
    cr_assert(folder_read_path(&arena, "/proc/self/fd", &open_now) && getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = open_now.count + WALK_DESCRIPTOR_LIMIT;
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
    cr_assert_eq(count_folders(true), PATH_MAX - 1);
}

Test(walk, reports_a_tree_that_is_too_deep_and_walks_the_rest) {
    nest(PATH_MAX / 2, 0700);
    cr_assert_eq(count_folders(false), PATH_MAX - 1);
}

static void check_place(struct folder *folder, void *count) {
    cr_assert_not(folder_has(folder->descriptor, "secret"), "the walk left the tree at %s", folder->path);
}

static void move_deep_folder_out(struct folder *folder, void *count) {
    count_folder(folder, count);
    folder->leave = check_place;
    AUTO_FREE char *path = memory_format("top%s", folder->path);
    if (strlen(folder->path) == 200 && folder->path[199] == 'd')
        cr_assert_eq(rename(path, "outside/moved"), 0);
}

Test(walk, does_not_return_to_the_wrong_parent) {
    nest(110, 0700);
    cr_assert_eq(count_folders(true), 221);
    cr_assert_not(folder_walk(AT_FDCWD, "top", move_deep_folder_out, &(size_t){0}));
    cr_assert(folder_has(AT_FDCWD, "outside/moved"));
}

Test(walk, removal_takes_a_deep_and_locked_tree_but_not_what_links_lead_to) {
    cr_assert(symlink("../outside", "top/link") == 0 && symlink("outside", "link") == 0);
    nest(PATH_MAX, 0);
    folder_remove(AT_FDCWD, "top");
    folder_remove(AT_FDCWD, "link");
    cr_assert(!folder_has(AT_FDCWD, "top") && !folder_has(AT_FDCWD, "link"));
    cr_assert(folder_has(AT_FDCWD, "outside/secret"));
}

Test(walk, a_listing_by_path_follows_a_link_and_says_why_it_fails) {
    AUTO_ARENA struct arena arena = {0};
    entry_vector entries = {0};
    cr_assert(!folder_read_path(&arena, "link", &entries) && errno == ENOENT);
    cr_assert(symlink("outside", "link") == 0 && folder_read_path(&arena, "link", &entries));
    cr_assert(entries.count == 1 && entries_find(&entries, "secret")->type == DT_DIR);
}
