#include "netpolicy/agent/server_text.h"

#include "base/file.h"
#include "conf/model/locations.h"
#include "netpolicy/agent/credentials.h"

#include <stdlib.h>

enum {
    FILE_LIMIT = 16 * 1024
};

static const char *copy(struct arena *arena, struct slice text) {
    return arena_copy(arena, text.data, text.length);
}

static const char *read_variable(struct arena *arena, struct slice name, struct expansion *expansion) {
    const char *value = getenv(copy(arena, name));
    expansion->is_secret |= value && credential_is_named(name, slice_of(value));
    return value && value[0] ? value : NULL;
}

static const char *read_file(struct arena *arena, struct slice path, const char *folder) {
    AUTO_BUFFER struct buffer content = {0};
    struct error ignored; /* the caller names the reference */
    if (slice_take_prefix(&path, SLICE("~/")))
        folder = location_home(arena);
    file_read_optional_text(path_absolute(arena, folder, copy(arena, path)), FILE_LIMIT, &content, &ignored);
    struct slice value = slice_trim(buffer_slice(&content));
    return value.length ? copy(arena, value) : NULL;
}

/* Takes a reference or one byte off `rest`, and returns what it stands for; NULL if that is not to be had. */
static const char *take_next(struct arena *arena, struct slice *rest, const char *folder,
                             struct expansion *expansion) {
    if (slice_take_prefix(rest, SLICE("{file:"))) {
        expansion->is_secret = true;
        return read_file(arena, slice_take_until(rest, '}'), folder);
    }
    if (slice_take_prefix(rest, SLICE("${")) || slice_take_prefix(rest, SLICE("{env:"))) {
        struct slice otherwise = slice_take_until(rest, '}');
        const char *value = read_variable(arena, slice_take_until(&otherwise, ':'), expansion);
        return !value && slice_take_prefix(&otherwise, SLICE("-")) ? copy(arena, otherwise) : value;
    }
    size_t length = 1;
    while (rest->data[0] == '$' && (ascii_is_alphanumeric(rest->data[length]) || rest->data[length] == '_'))
        length++;
    const char *value =
        length > 1 ? read_variable(arena, (struct slice){rest->data + 1, length - 1}, expansion) : NULL;
    value = value ? value : copy(arena, slice_first(*rest, length));
    *rest = slice_skip(*rest, length);
    return value;
}

struct expansion server_text_expand(struct arena *arena, const char *text, const char *folder) {
    struct expansion expansion = {0};
    AUTO_BUFFER struct buffer out = {0};
    AUTO_ARENA struct arena scratch = {0};
    for (struct slice rest = slice_of(text); rest.length;) {
        const char *start = rest.data;
        const char *value = take_next(&scratch, &rest, folder, &expansion);
        if (!value)
            expansion.missing = arena_copy(arena, start, strlen(start) - rest.length);
        buffer_append(&out, slice_of(value));
    }
    expansion.text = copy(arena, buffer_slice(&out));
    return expansion;
}
