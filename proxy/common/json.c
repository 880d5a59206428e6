#include "proxy/common/json.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

void json_cleanup(json_t **value) {
    json_decref(*value);
}

json_t *json_read(struct slice text, size_t flags) {
    return json_loadb(text.length ? text.data : "", text.length, flags, NULL);
}

static int append_piece(const char *piece, size_t length, void *out) {
    buffer_append(out, (struct slice){piece, length});
    return 0;
}

void json_append(struct buffer *out, const json_t *value) {
    json_dump_callback(value, append_piece, out, JSON_COMPACT | JSON_ENCODE_ANY);
}

void json_print(const json_t *value) {
    AUTO_BUFFER struct buffer text = {0};
    json_dump_callback(value, append_piece, &text, JSON_COMPACT | JSON_ENSURE_ASCII);
    for (struct slice rest = buffer_slice(&text); rest.length;) { /* jansson leaves DEL as it is */
        bool has_delete = slice_has(rest, 0x7f);
        struct slice piece = slice_take_until(&rest, 0x7f);
        printf("%.*s%s", SLICE_ARGS(piece), has_delete ? "\\u007f" : "");
    }
    putchar('\n');
}

struct slice json_text(const json_t *value) {
    return json_is_string(value) ? (struct slice){json_string_value(value), json_string_length(value)}
                                 : SLICE("");
}

json_t *json_find(const json_t *value, ...) {
    va_list keys;
    va_start(keys, value);
    for (const char *key = NULL; (key = va_arg(keys, const char *));)
        value = json_object_get(value, key);
    va_end(keys);
    return (json_t *)value;
}

static void wipe_and_free(void *memory) {
    if (memory)
        explicit_bzero(memory, malloc_usable_size(memory));
    free(memory);
}

void json_wipe_when_freed(void) {
    json_set_alloc_funcs(malloc, wipe_and_free);
    json_object_seed(0); /* before there are threads */
}
