#include "netpolicy/host/aliases.h"

#include "base/file.h"

#include <stdlib.h>

enum {
    MOUNT_TABLE_SIZE_LIMIT = 64 * 1024 * 1024
};

/* The kernel writes a space, tab, newline or backslash as three octal digits after a backslash. */
static const char *take_field(struct arena *arena, struct slice *line) {
    struct slice field = slice_take_until(line, ' ');
    char *text = arena_new(arena, field.length + 1);
    for (char *out = text; field.length; out++) {
        bool is_escape = field.data[0] == '\\' && field.length >= 4;
        char digits[4] = {0};
        *out = (char)(is_escape ? strtol(memcpy(digits, field.data + 1, 3), NULL, 8) : field.data[0]);
        field = slice_skip(field, is_escape ? 4 : 1);
    }
    return text;
}

bool mount_table_read(struct arena *arena, mount_table *table, struct error *error) {
    AUTO_BUFFER struct buffer text = {0};
    if (!file_read("/proc/self/mountinfo", MOUNT_TABLE_SIZE_LIMIT, &text, error))
        return false;
    for (struct slice rest = buffer_slice(&text); rest.length;) {
        struct slice line = slice_take_until(&rest, '\n');
        slice_take_until(&line, ' '); /* skips the mount's id and its parent's */
        slice_take_until(&line, ' ');
        struct mount_point point;
        point.device = take_field(arena, &line);
        point.root = take_field(arena, &line);
        point.path = take_field(arena, &line);
        vector_push(arena, table, point);
    }
    return true;
}

static const char *join(struct arena *arena, const char *folder, const char *rest) {
    return arena_format(arena, "%s%s", strcmp(folder, "/") == 0 && *rest ? "" : folder, rest);
}

string_vector mount_table_aliases(const mount_table *table, struct arena *arena, const char *path) {
    string_vector aliases = {0};
    const struct mount_point *home = NULL;
    vector_each (point, table)
        if (path_below(point->path, path) && (!home || strlen(point->path) >= strlen(home->path)))
            home = point;
    if (!home)
        return aliases;
    const char *on_device = join(arena, home->root, path_below(home->path, path));
    vector_each (point, table) {
        if (point == home || strcmp(point->device, home->device) != 0)
            continue;
        const char *rest = path_below(point->root, on_device);
        if (rest || path_below(on_device, point->root))
            vector_push(arena, &aliases, join(arena, point->path, rest ? rest : ""));
    }
    return aliases;
}
