/* What a sandbox puts in its copy cannot steer a terminal, add to the orders that git is given, or pass a
 * guarded file for a plain one. The input is taken as a listing of refs, as text to show, and as a path. */
#include "netpolicy/copy/escape.h"
#include "netpolicy/copy/guarded.h"
#include "netpolicy/copy/refs.h"
#include "tests/fuzz/fuzz.h"

#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <wchar.h>

static void check_refs(struct slice listing, bool is_sha256) {
    AUTO_ARENA struct arena arena = {0};
    struct refs refs = {0};
    struct error error;
    if (!refs_parse(&arena, listing, is_sha256, &refs, &error))
        return;
    vector_each (tip, &refs.tips) {
        assert(strlen(tip->object) == (is_sha256 ? 64 : 40) &&
               !tip->object[strspn(tip->object, "0123456789abcdef")]);
        assert(strncmp(tip->name, "refs/", strlen("refs/")) == 0 || strcmp(tip->name, REFS_DETACHED) == 0);
        for (const char *at = tip->name; *at; at++)
            assert((uint8_t)*at > ' ');
        assert(refs_find(&refs, tip->name) >= tip);
        assert(slice_ends_with(slice_of(tip->name), slice_of(refs_short_name(tip->name))));
    }
    assert(!refs.head || refs_find(&refs, refs.branch));
}

/* The C library's decoder is the judge. */
static void check_harmless(struct slice shown, bool keeps_lines) {
    assert(setlocale(LC_CTYPE, "C.UTF-8"));
    while (shown.length) {
        wchar_t point = 0;
        size_t length = mbrtowc(&point, shown.data, shown.length, &(mbstate_t){0});
        assert(length >= 1 && length <= 4 && point <= 0x10ffff);
        assert(point >= ' ' || (keeps_lines && (point == '\n' || point == '\t')));
        assert((point < 0x7f || point > 0x9f) && (point < 0x2028 || point > 0x202e) &&
               (point < 0x2066 || point > 0x2069));
        shown = slice_skip(shown, length);
    }
}

static void check_escaping(struct slice text, bool keeps_lines) {
    AUTO_BUFFER struct buffer out = {0};
    escape_append(&out, text, keeps_lines);
    struct slice shown = buffer_slice(&out);
    check_harmless(shown, keeps_lines);
    for (size_t i = 0; i < text.length; i++) { /* no byte is dropped */
        AUTO_FREE char *escaped = memory_format("\\x%02x", (uint8_t)text.data[i]);
        assert(slice_take_prefix_any_case(&shown, (struct slice){text.data + i, 1}) ||
               slice_take_prefix_any_case(&shown, slice_of(escaped)));
    }
    assert(!shown.length);
}

static void check_quoting(const char *path) {
    AUTO_BUFFER struct buffer quoted = {0};
    copy_git_append_quoted(&quoted, path);
    const char *at = buffer_string(&quoted);
    assert(*at++ == '"');
    for (; *at != '"'; at += *at == '\\' ? 4 : 1) {
        assert((uint8_t)*at >= ' ');
        assert(*path++ == (*at == '\\' ? (at[1] - '0') * 64 + (at[2] - '0') * 8 + (at[3] - '0') : *at));
    }
    assert(!*path && !at[1]);
}

static void check_guarding(const char *path) {
    AUTO_COPY struct copy copy;
    copy_init(&copy);
    struct review review = {&copy};
    size_t length = guarded_length(&review, path, false);
    assert(length <= strlen(path) && (!length || (length > 2 && (!path[length] || path[length] == '/'))));
    assert(guarded_length(&review, arena_format(&copy.arena, "%s/.git/config", path), false));
    assert(!guarded_length(&review, path, true) ||
           guarded_length(&review, arena_format(&copy.arena, "%s/below", path), false));
}

void fuzz(struct slice input) {
    for (int choice = 0; choice < 2; choice++) {
        check_refs(input, choice);
        check_escaping(input, choice);
    }
    AUTO_BUFFER struct buffer path = {0};
    buffer_append_byte(&path, '0');
    for (struct slice name; (name = slice_take_word(&input, "/")).length;)
        if (name.data[0])
            buffer_append_format(&path, "/%.*s", SLICE_ARGS(slice_first(name, NAME_MAX)));
    check_quoting(buffer_string(&path));
    check_guarding(buffer_string(&path));
}
