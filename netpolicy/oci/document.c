#include "netpolicy/oci/document.h"

#include "base/file.h"

struct value *document_read(struct arena *arena, const char *path, struct error *error) {
    AUTO_BUFFER struct buffer text = {0};
    if (!file_read(path, DOCUMENT_SIZE_LIMIT, &text, error))
        return NULL;
    struct value *document = value_read_json(arena, buffer_slice(&text), error);
    if (document && document->kind == VALUE_MAP)
        return document;
    if (document)
        error_set(error, "this is not a JSON object");
    error_add_context(error, "%s", path);
    return NULL;
}

bool document_write(const char *path, const struct value *document, struct error *error) {
    AUTO_BUFFER struct buffer text = {0};
    value_write_json(document, &text);
    return file_write(path, 0600, buffer_slice(&text), error);
}

const value_vector *document_list(const struct value *map, const char *key) {
    static const value_vector none;
    const struct value *list = value_get(map, key);
    return list && list->kind == VALUE_LIST ? &list->items : &none;
}

string_vector document_texts(struct arena *arena, const struct value *map, const char *key) {
    string_vector texts = {0};
    vector_each (item, document_list(map, key))
        if ((*item)->kind == VALUE_TEXT)
            vector_push(arena, &texts, (*item)->text);
    return texts;
}

void document_put_texts(struct arena *arena, struct value *map, const char *key, const string_vector *texts) {
    struct value *list = value_put(arena, map, key, value_new(arena, VALUE_LIST, NULL));
    vector_each (text, texts)
        value_add(arena, list, NULL, value_new(arena, VALUE_TEXT, *text));
}
