#include "netpolicy/mcp/excerpt.h"

#include "base/utf8.h"

#include <endian.h>
#include <inttypes.h>

enum {
    PICTURE_LIMIT = 3 * 1024 * 1024,
    HEX_LIMIT = 512,
    HEX_ROW = 32,
};

struct picture_format {
    size_t offset;
    struct slice mark;
    struct slice ending; /* empty if the file states its size in a RIFF header */
    const char *type;
};

static const struct picture_format *claimed_format(const struct excerpt *excerpt) {
    static const struct picture_format formats[] = {
        {0, SLICE_INIT("\x89PNG\r\n\x1a\n"), SLICE_INIT("IEND\xae\x42\x60\x82"), "image/png"},
        {0, SLICE_INIT("\xff\xd8\xff"), SLICE_INIT("\xff\xd9"), "image/jpeg"},
        {0, SLICE_INIT("GIF87a"), SLICE_INIT("\0;"), "image/gif"},
        {0, SLICE_INIT("GIF89a"), SLICE_INIT("\0;"), "image/gif"},
        {8, SLICE_INIT("WEBPVP8"), SLICE_INIT(""), "image/webp"},
    };
    struct slice kept = buffer_slice(&excerpt->kept);
    for (size_t i = 0; i < COUNT_OF(formats) && !excerpt->skipped_bytes; i++)
        if (slice_ends_with(slice_first(kept, formats[i].offset + formats[i].mark.length), formats[i].mark) &&
            slice_has(kept, 0))
            return &formats[i];
    return NULL;
}

static bool is_whole_riff(struct slice file) {
    struct {
        char mark[4];
        uint32_t size;
    } header;
    return slice_to_struct(slice_first(file, sizeof header), &header, sizeof header) &&
           le32toh(header.size) == file.length - sizeof header;
}

/* A model's API may refuse the whole conversation for one broken picture. */
const char *excerpt_picture_type(const struct excerpt *excerpt) {
    const struct picture_format *format = claimed_format(excerpt);
    struct slice kept = buffer_slice(&excerpt->kept);
    if (!format || excerpt->is_full)
        return NULL;
    bool is_whole = format->ending.length ? slice_ends_with(kept, format->ending) : is_whole_riff(kept);
    return is_whole ? format->type : NULL;
}

static struct slice skip_to_range(struct excerpt *excerpt, struct slice piece) {
    struct slice rest = piece;
    if (excerpt->skipped_bytes < excerpt->first_byte)
        rest = slice_skip(rest, slice_first(rest, excerpt->first_byte - excerpt->skipped_bytes).length);
    while (rest.length && excerpt->skipped_lines + 1 < excerpt->first_line) {
        size_t length = rest.length;
        excerpt->skipped_lines += slice_take_until(&rest, '\n').length < length;
    }
    excerpt->skipped_bytes += piece.length - rest.length;
    return rest;
}

void excerpt_add(struct excerpt *excerpt, struct slice piece) {
    if (excerpt->is_full || !piece.length)
        return;
    buffer_append(&excerpt->kept, skip_to_range(excerpt, piece));
    excerpt->is_full =
        buffer_length(&excerpt->kept) > (claimed_format(excerpt) ? PICTURE_LIMIT : EXCERPT_TEXT_LIMIT);
}

static void note_next_byte(const struct excerpt *excerpt, size_t shown, struct buffer *notes) {
    if (shown < buffer_length(&excerpt->kept))
        buffer_append_format(notes,
                             "[The file goes on. Continue with first_byte %" PRIu64 " and no first_line.]\n",
                             excerpt->skipped_bytes + shown);
}

static void show_binary(const struct excerpt *excerpt, struct buffer *text, struct buffer *notes) {
    struct slice shown = slice_first(buffer_slice(&excerpt->kept), HEX_LIMIT);
    const char *kind = "a binary file";
    if (claimed_format(excerpt))
        kind = excerpt->is_full ? "a picture of over 3 MiB" : "a picture that does not end as it should";
    for (size_t i = 0; i < shown.length; i++)
        buffer_append_format(text, "%02x%c", (uint8_t)shown.data[i], (i + 1) % HEX_ROW ? ' ' : '\n');
    buffer_append_format(notes,
                         "[This is %s. These are %zu bytes of it in hex; use a command to examine it.]\n",
                         kind, shown.length);
    note_next_byte(excerpt, shown.length, notes);
}

/* Whole lines, unless the first alone is too long. Then it ends between two characters, and `count` is 0. */
static struct slice take_lines(const struct excerpt *excerpt, uint64_t *count) {
    struct slice kept = buffer_slice(&excerpt->kept);
    size_t length = 0;
    for (struct slice rest = kept; rest.length && *count < excerpt->line_count; ++*count) {
        slice_take_until(&rest, '\n');
        if (kept.length - rest.length > EXCERPT_TEXT_LIMIT)
            break;
        length = kept.length - rest.length;
    }
    if (!*count)
        for (length = EXCERPT_TEXT_LIMIT;
             length > EXCERPT_TEXT_LIMIT - UTF8_SIZE_LIMIT && !utf8_size(kept.data[length]);)
            length--;
    return slice_first(kept, length);
}

void excerpt_show(const struct excerpt *excerpt, struct buffer *text, struct buffer *notes) {
    struct slice kept = buffer_slice(&excerpt->kept);
    if (!kept.length) {
        buffer_append_format(notes, "[The file has %" PRIu64 " bytes, and there is nothing to show%s.]\n",
                             excerpt->skipped_bytes, excerpt->skipped_bytes ? " in that range" : "");
        return;
    }
    if (slice_has(slice_first(kept, EXCERPT_TEXT_LIMIT), 0)) {
        show_binary(excerpt, text, notes);
        return;
    }
    uint64_t count = 0;
    struct slice shown = take_lines(excerpt, &count);
    buffer_append(text, shown);
    if (!utf8_is_valid(shown))
        buffer_append(notes,
                      SLICE("[Bytes that are not UTF-8 are shown as U+FFFD, so writing this back would "
                            "change them.]\n"));
    if (!count || excerpt->first_byte)
        note_next_byte(excerpt, shown.length, notes);
    else if (shown.length < kept.length)
        buffer_append_format(notes, "[The file goes on. Continue with first_line %" PRIu64 ".]\n",
                             excerpt->first_line + count);
}
