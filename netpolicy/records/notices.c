#include "netpolicy/records/notices.h"

#include "base/file.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum {
    KIND_LIMIT = 1000,
    PATHS_ON_A_LINE = 5,
};

static const char *const kind_names[NOTICE_KIND_COUNT] = {
    [NOTICE_HIDDEN] = "hidden",       [NOTICE_READ_ONLY] = "read_only", [NOTICE_REFUSED] = "refused",
    [NOTICE_SET_ASIDE] = "set_aside", [NOTICE_CHANGED] = "changed",     [NOTICE_FAILED] = "failed",
    [NOTICE_IGNORED] = "ignored",
};

void notices_add(struct notices *notices, enum notice_kind kind, const char *path, const char *format, ...) {
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    AUTO_FREE char *key = memory_format("%s\n%s", path, text);
    struct arena *arena = &notices->arena;
    if (table_get(&notices->seen, NULL, slice_of(key)) || notices->counts[kind]++ > KIND_LIMIT)
        return;
    table_put(&notices->seen, NULL, slice_of(key), notices);
    struct notice notice = {
        .kind = kind, .path = arena_format(arena, "%s", path), .text = arena_format(arena, "%s", text)};
    if (notices->counts[kind] > KIND_LIMIT)
        notice.text = arena_format(
            arena, "from here on, there were too many notices of the kind '%s' to list", kind_names[kind]);
    vector_push(arena, &notices->items, notice);
}

void notices_keep_only(struct notices *notices, enum notice_kind kind) {
    size_t count = 0;
    vector_each (notice, &notices->items)
        if (notice->kind == kind)
            notices->items.items[count++] = *notice;
    notices->items.count = count;
}

static const char *shorten(const char *working, const char *path) {
    const char *below = working ? path_below(working, path) : NULL;
    return below && below[0] ? below + 1 : path;
}

void notices_print(const struct notices *notices) {
    AUTO_FREE char *working = getcwd(NULL, 0);
    AUTO_TABLE struct table printed = {0};
    const struct notice *end = notices->items.items + notices->items.count;
    vector_each (first, &notices->items) {
        if (!table_add(&printed, NULL, slice_of(first->text), first))
            continue;
        AUTO_BUFFER struct buffer paths = {0};
        size_t count = 0;
        for (const struct notice *notice = first; notice < end; notice++)
            if (strcmp(notice->text, first->text) == 0 && count++ < PATHS_ON_A_LINE)
                buffer_append_format(&paths, "%s%s", count > 1 ? ", " : "", shorten(working, notice->path));
        if (count > PATHS_ON_A_LINE)
            buffer_append_format(&paths, " and %zu more", count - PATHS_ON_A_LINE);
        log_line("%s: %s", buffer_string(&paths), first->text);
    }
}

void notices_write_json(struct json_writer *json, const struct notices *notices) {
    json_begin_array(json);
    vector_each (notice, &notices->items) {
        json_begin_object(json);
        json_write_string(JSON_KEY(json, "kind"), kind_names[notice->kind]);
        json_write_text(JSON_KEY(json, "path"), slice_of(notice->path));
        json_write_string(JSON_KEY(json, "message"), notice->text);
        json_end_object(json);
    }
    json_end_array(json);
}

void notices_free(struct notices *notices) {
    table_free(&notices->seen);
    arena_free(&notices->arena);
    *notices = (struct notices){0};
}
