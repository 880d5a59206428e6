#include "netpolicy/git/index.h"
#include "tests/unit/support.h"

enum {
    HASH_SIZE = 20
};

static void append_zeros(struct buffer *out, size_t count) {
    for (; count; count--)
        buffer_append_byte(out, 0);
}

static void append_number(struct buffer *out, size_t number, unsigned width) {
    while (width--)
        buffer_append_byte(out, (char)(number >> 8 * width));
}

/* The last of the paths is a submodule. */
static void make_index(struct buffer *out, size_t version, const char *const paths[2],
                       const char *extension) {
    buffer_append(out, SLICE("DIRC"));
    append_number(out, version, 4);
    append_number(out, 2, 4);
    for (size_t i = 0; i < 2; i++) {
        size_t start = buffer_length(out);
        append_zeros(out, 24);
        append_number(out, i ? 0160000 : 0100644, 4);
        append_zeros(out, 12 + HASH_SIZE);
        append_number(out,
                      (strlen(paths[i]) < 0xfff ? strlen(paths[i]) : 0xfff) | (version == 3 ? 0x4000 : 0), 2);
        append_zeros(out, version == 3 ? 2 : 0);
        size_t shared = 0;
        while (version == 4 && i && paths[0][shared] && paths[0][shared] == paths[1][shared])
            shared++;
        if (version == 4)
            append_number(out, i ? strlen(paths[0]) - shared : 0, 1);
        buffer_append(out, slice_of(paths[i] + shared));
        append_zeros(out, version == 4 ? 1 : 8 - (buffer_length(out) - start) % 8);
    }
    buffer_append(out, slice_of(extension));
    append_number(out, 4 + HASH_SIZE, 4);
    append_zeros(out, 4 + 2 * HASH_SIZE);
}

static void list_entry(const struct index_entry *entry, void *list) {
    buffer_append_format(list, "%.*s%s ", SLICE_ARGS(entry->path), entry->is_submodule ? "@" : "");
}

static bool read_index(struct slice index, struct buffer *list) {
    AUTO_FREE char *copy = exact_copy(index);
    buffer_clear(list);
    return git_index_read((struct slice){copy, index.length}, HASH_SIZE, list_entry, list);
}

Test(git_index, refuses_what_git_would_not_write) {
    static const char *const cases[][2] = {{"a/.GIT/x", "TREE"}, {"a/../x", "TREE"}, {"/x", "TREE"},
                                           {"a//x", "TREE"},     {"", "TREE"},       {"b", "link"},
                                           {"b", "EOIE"}};
    AUTO_BUFFER struct buffer list = {0};
    for (size_t version = 2; version <= 4; version++)
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            AUTO_BUFFER struct buffer index = {0};
            make_index(&index, version, (const char *[]){"a/.GI", cases[i][0]}, cases[i][1]);
            cr_assert_not(read_index(buffer_slice(&index), &list), "%s %s", cases[i][0], cases[i][1]);
        }
}

Test(git_index, reads_each_version_and_survives_damage) {
    uint64_t seed = 1;
    AUTO_BUFFER struct buffer list = {0};
    for (size_t version = 2; version <= 4; version++) {
        AUTO_BUFFER struct buffer index = {0};
        make_index(&index, version, (const char *[]){"src/.gitignore", "src/lib"}, "TREE");
        struct slice whole = buffer_slice(&index);
        cr_assert(read_index(whole, &list));
        assert_slice(buffer_slice(&list), "src/.gitignore src/lib@ ");
        for (size_t length = 0; length < whole.length; length++) /* all but the extension is an index too */
            cr_assert_eq(read_index(slice_first(whole, length), &list),
                         length == whole.length - 12 - HASH_SIZE);
        for (int round = 0; round < 20000; round++) {
            AUTO_FREE char *damaged = exact_copy(whole);
            for (size_t count = 1 + random_below(&seed, 4); count; count--)
                damaged[random_below(&seed, whole.length)] = (char)random_below(&seed, 256);
            if (read_index((struct slice){damaged, whole.length}, &list))
                cr_assert_null(strstr(buffer_string(&list), "/.git/"));
        }
    }
}

Test(git_index, refuses_a_very_long_name_but_visits_what_follows) {
    for (int length = 0xffe; length <= 0x1000; length++) {
        AUTO_BUFFER struct buffer index = {0};
        AUTO_BUFFER struct buffer list = {0};
        AUTO_FREE char *name = memory_format("%0*d", length, 0);
        make_index(&index, 2, (const char *[]){name, "lib"}, "TREE");
        cr_assert_eq(read_index(buffer_slice(&index), &list), length < 0xfff);
        cr_assert(slice_ends_with(buffer_slice(&list), SLICE("0 lib@ ")));
    }
}

static bool skips_if(const struct index_entry *entry, void *wanted) {
    return *(bool *)wanted && !entry->is_submodule;
}

static void list_skipped(const struct index_entry *entry, void *list) {
    buffer_append_format(list, "%.*s%s ", SLICE_ARGS(entry->path), entry->skips_worktree ? "!" : "");
}

Test(git_index, a_translation_can_be_undone) {
    for (size_t version = 2; version <= 4; version += 2)
        for (int length = 1; length <= 16; length++) {
            AUTO_BUFFER struct buffer original = {0};
            AUTO_BUFFER struct buffer index = {0};
            AUTO_BUFFER struct buffer list = {0};
            AUTO_FREE char *name = memory_format("%0*d", length, 0);
            AUTO_FREE char *expected = memory_format("%s! 0lib ", name);
            make_index(&original, version, (const char *[]){name, "0lib"}, "TREE");
            buffer_append(&index, buffer_slice(&original));
            git_index_translate(&index, HASH_SIZE,
                                &(struct index_translation){{0, 0}, {5, 6}, skips_if, &(bool){true}});
            cr_assert(git_index_read(buffer_slice(&index), HASH_SIZE, list_skipped, &list));
            assert_slice(buffer_slice(&list), expected);
            git_index_translate(&index, HASH_SIZE,
                                &(struct index_translation){{5, 6}, {0, 0}, skips_if, &(bool){false}});
            cr_assert_eq(buffer_length(&index), buffer_length(&original));
            cr_assert_arr_eq(buffer_slice(&index).data, buffer_slice(&original).data,
                             buffer_length(&index) - HASH_SIZE);
        }
}
