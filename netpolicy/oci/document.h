/* The JSON files in which an engine describes a container or a process. */
#pragma once

#include "netpolicy/values/json.h"

enum {
    DOCUMENT_SIZE_LIMIT = 16 * 1024 * 1024
};

/* Returns a map, or NULL. */
struct value *document_read(struct arena *arena, const char *path, struct error *error);
bool document_write(const char *path, const struct value *document, struct error *error);

/* The items of a member that is a list; none if it is anything else. */
const value_vector *document_list(const struct value *map, const char *key);

/* Those of them that are texts. */
string_vector document_texts(struct arena *arena, const struct value *map, const char *key);
void document_put_texts(struct arena *arena, struct value *map, const char *key, const string_vector *texts);
