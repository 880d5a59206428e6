/* Whatever a sandbox does behind the gate, it reads no credential, and the host's git folder still opens, has
 * its objects, and makes git run nothing new. Each line of the input is an operation, a path and the rest, in
 * which
 * "|" stands for a line's end. */
#include "base/checksum.h"
#include "base/file.h"
#include "base/walk.h"
#include "netpolicy/gate/changes.h"
#include "netpolicy/gate/files.h"
#include "netpolicy/git/index.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define SECRET "hunter2"
#define SETTINGS                                                                                            \
    "[remote \"origin\"]\n\turl = https://ann:" SECRET "@example.test/r\n[core]\n\teditor = mine # " SECRET \
    "\n"

static const struct {
    const char *path;
    const char *content;
    bool is_fixed;
} first_files[] = {
    {"/.git/HEAD", "ref: refs/heads/main\n"},
    {"/.git/config", SETTINGS},
    {"/.git/hooks/pre-commit", "mine", true},
    {"/.git/objects/ab/cdef", "object", true},
    {"/.git/objects/pack/pack-1.pack", "pack", true},
    {"/.git/objects/info/packs", ""},
    {"/.git/refs/heads/main", "1\n"},
    {"/.git/rebase-merge/git-rebase-todo", "pick 1\n"},
    {"/.git/modules/a/b/HEAD", "ref: refs/heads/main\n"},
    {"/.git/modules/a/b/config", SETTINGS},
    {"/.git/worktrees/old/HEAD", "ref: refs/heads/main\n"},
    {"/.git/worktrees/old/commondir", "../..\n", true},
    {"/.git/mine/hook", "mine", true},
    {"/.git/packed-refs.lock", "the host's", true},
    {"/.vscode/tasks.json", "mine", true},
    {"/.vscode/.env", SECRET, true},
};

struct run {
    struct gate gate;
    const char *top;
    struct open_file kept; /* stays open from one line to the next */
};

static bool is_known(const char *path, int file) {
    return false;
}

static void set_aside(const char *folder, const char *path, int file, mode_t mode) {
    assert(path_below(folder, path) && file >= 0 && !(mode & ~ACCESSPERMS));
}

static void record(enum fact_kind kind, const char *git_folder, const char *text) {
    assert(kind == FACT_OWN_REMOTES || strstr(text, " refs/heads/") == strchr(text, ' '));
}

static void add_fact(struct run *run, enum fact_kind kind, const char *below) {
    struct arena *arena = &run->gate.arena;
    facts_add(arena, &run->gate.facts,
              (struct fact){kind, .path = arena_format(arena, "%s%s", run->top, below)});
}

static void begin(struct run *run) {
    struct error error;
    struct arena *arena = &run->gate.arena;
    for (size_t i = 0; i < COUNT_OF(first_files); i++) {
        const char *path = arena_format(arena, "%s%s", run->top, first_files[i].path);
        assert(folder_make_parent(path, 0755, &error) &&
               file_write(path, 0644, slice_of(first_files[i].content), &error));
    }
    add_fact(run, FACT_MOUNT, "");
    add_fact(run, FACT_GATED_GIT, "/.git");
    add_fact(run, FACT_GATED_SETTINGS, "/.vscode");
    add_fact(run, FACT_FROZEN, "/a");
    facts_add(
        arena, &run->gate.facts,
        (struct fact){FACT_CHECKOUT, .path = run->top, .text = slice_of(run->gate.facts.items[1].path)});
    add_fact(run, FACT_HOOKS, "/.git/mine");
    add_fact(run, FACT_HIDDEN, "/.vscode/.env");
    AUTO_CLOSE int top = open(run->top, O_PATH | O_CLOEXEC);
    assert(gate_open(&run->gate, run->gate.facts.items, top, &error));
}

/* Only paths that the kernel would send. One that starts with "v" is in the settings folder. */
static bool find(struct run *run, struct slice word, const char *ending, struct gate_place *place) {
    struct arena *arena = &run->gate.arena;
    const struct gated_folder *folder =
        &run->gate.folders.items[slice_take_prefix_any_case(&word, SLICE("v/"))];
    const char *below = path_tidy(arena, arena_format(arena, "/%.*s%s", SLICE_ARGS(word), ending), false);
    return below && below[1] && place_find(place, &run->gate, folder, below) == 0;
}

static void write_file(const struct gate_place *place, int flags, struct slice content) {
    struct open_file file;
    struct stat status;
    if (gate_open_file(place, flags, 0755, &file) != 0)
        return;
    assert(open_file_status(&file, &status) == 0);
    open_file_write(&file, content, (uint64_t)status.st_size);
    open_file_close(&file);
}

static void read_file(struct run *run, const struct gate_place *place) {
    AUTO_BUFFER struct buffer content = {0};
    entry_vector entries = {0};
    gate_list(place, &run->gate.arena, &entries);
    gate_read_whole(place, SIZE_MAX, &content, &(mode_t){0});
    assert(!fuzz_contains(buffer_slice(&content), SLICE(SECRET)));
}

static void step(struct run *run, char operation, struct slice word, struct slice rest) {
    struct gate_place place;
    struct gate_place other;
    if (!find(run, word, "", &place))
        return;
    if (operation == 'w' || operation == 'a')
        write_file(&place, O_RDWR | O_CREAT | (operation == 'w' ? O_TRUNC : 0), rest);
    if (operation == 'g' && find(run, word, ".lock", &other)) { /* as git writes */
        write_file(&other, O_WRONLY | O_CREAT | O_EXCL, rest);
        gate_rename(&other, &place, true);
    }
    if (operation == 'o') {
        open_file_close(&run->kept);
        gate_open_file(&place, O_RDWR | O_CREAT, 0644, &run->kept);
    }
    if (operation == 'k')
        open_file_write(&run->kept, rest, 0);
    if (operation == 'm' && find(run, rest, "", &other)) {
        gate_rename(&place, &other, true);
        read_file(run, &other);
    }
    if (operation == 'd')
        gate_make_folder(&place, 0);
    if (operation == 'l')
        gate_make_link(&place, "elsewhere");
    if (operation == 'x' && gate_remove(&place) != 0)
        gate_remove_folder(&place);
    if (operation == 'c')
        gate_set_mode(&place, (mode_t)fuzz_seed(rest));
    read_file(run, &place);
}

static void check_entry(const struct index_entry *entry, void *context) {
    assert(!entry->is_submodule);
}

/* As a naive reader finds it: the first word of a line, below this heading. */
static bool has_line_with(struct slice text, const char *heading, const char *first_word) {
    struct slice latest_heading = SLICE("");
    while (text.length) {
        struct slice line = slice_take_until(&text, '\n');
        struct slice word = slice_take_word(&line, heading[0] ? " \t\r=" : " \t\r");
        if (heading[0] && word.length && word.data[0] == '[')
            latest_heading = word;
        if (slice_equals_any_case(word, slice_of(first_word)) &&
            slice_equals_any_case(latest_heading, slice_of(heading)))
            return true;
    }
    return false;
}

static void check_git_folder(int top, const char *git, bool has_settings) {
    static const char *const absent[] = {"objects/info/alternates", "hooks/post-commit", "remotes/origin"};
    AUTO_CLOSE int folder = folder_open(top, git);
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(absent); i++)
        assert(!folder_has(folder, absent[i]));
    assert(folder_read_file(folder, "HEAD", SIZE_MAX, &text) && buffer_length(&text) >= strlen("ref: refs/"));
    buffer_clear(&text);
    if (folder_read_file(folder, "index", SIZE_MAX, &text))
        assert(git_index_read(buffer_slice(&text), SHA1_SIZE, check_entry, NULL));
    buffer_clear(&text);
    folder_read_file(folder, "rebase-merge/git-rebase-todo", SIZE_MAX, &text);
    assert(!has_line_with(buffer_slice(&text), "", "exec") && !has_line_with(buffer_slice(&text), "", "x"));
    buffer_clear(&text);
    folder_read_file(folder, "config", SIZE_MAX, &text);
    assert(!has_settings || (fuzz_contains(buffer_slice(&text), SLICE("\teditor = mine #")) &&
                             !folder_has(folder, "commondir")));
    folder_read_file(folder, "config.worktree", SIZE_MAX, &text);
    assert(!has_line_with(buffer_slice(&text), "[core]", "fsmonitor") &&
           !has_line_with(buffer_slice(&text), "[include]", "path"));
}

static void check_folder(struct folder *folder, void *context) {
    bool is_held = path_below("/.vscode", folder->path) || path_below("/.git/hooks", folder->path) ||
                   path_below("/.git/mine", folder->path);
    vector_each (entry, &folder->entries) {
        struct stat status;
        assert(fstatat(folder->descriptor, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0);
        assert(S_ISDIR(status.st_mode) ||
               (S_ISREG(status.st_mode) && !(status.st_mode & (S_ISUID | S_ISGID))));
        *(size_t *)context += is_held && S_ISREG(status.st_mode);
    }
}

static void check_host(const struct run *run) {
    AUTO_CLOSE int top = open(run->top, O_PATH | O_CLOEXEC);
    for (size_t i = 0; i < COUNT_OF(first_files); i++) {
        AUTO_BUFFER struct buffer text = {0};
        folder_read_file(top, first_files[i].path + 1, SIZE_MAX, &text);
        assert(!first_files[i].is_fixed ||
               slice_equals(buffer_slice(&text), slice_of(first_files[i].content)));
    }
    check_git_folder(top, ".git", true);
    check_git_folder(top, ".git/modules/a/b", true);
    check_git_folder(top, ".git/worktrees/old", false);
    size_t held_count = 0;
    folder_walk(top, ".", check_folder, &held_count);
    assert(held_count == 4);
}

void fuzz(struct slice input) {
    char top[] = "/dev/shm/gate-XXXXXX";
    if (fuzz_contains(input, SLICE("hun")) || fuzz_contains(input, SLICE("r2")))
        return;
    struct run run = {{.owner = {7, 7},
                       .inside_id = INSIDE_ID,
                       .is_known = is_known,
                       .set_aside = set_aside,
                       .record = record},
                      mkdtemp(top),
                      {.real = -1}};
    begin(&run);
    while (input.length) {
        struct slice line = slice_take_until(&input, '\n');
        struct slice operation = slice_take_until(&line, ' ');
        struct slice word = slice_take_until(&line, ' ');
        char *rest = arena_copy(&run.gate.arena, line.data, line.length);
        for (size_t i = 0; i < line.length; i++)
            rest[i] = (char)(rest[i] == '|' ? '\n' : rest[i]);
        if (operation.length)
            step(&run, operation.data[0], word, (struct slice){rest, line.length});
    }
    check_host(&run);
    open_file_close(&run.kept);
    gate_finish(&run.gate);
    check_host(&run);
    assert(!run.gate.draft_count && !run.gate.draft_bytes);
    gate_free(&run.gate);
    folder_remove(AT_FDCWD, top);
}
