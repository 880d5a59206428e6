/* Changes one member of a JSON text and leaves every other byte as it is. An `object` is a value within
 * `text`, as base/json_slice.h finds it. The new text lives in the arena. */
#pragma once

#include "base/error.h"
#include "base/json_slice.h"

/* The object that the text is, in strict JSON after any byte order mark. On error the result is empty, and
 * the error has its line. */
struct slice json_edit_top(const char *text, struct error *error);

/* The value of the last member with this key, or an empty slice. */
struct slice json_edit_get(struct slice object, const char *key);
size_t json_edit_count(struct slice object, const char *key); /* NULL counts all members */

/* Replaces the member's value, or adds the member in the layout of its neighbours. `value` is JSON. */
const char *json_edit_put(struct arena *arena, const char *text, struct slice object, const char *key,
                          const char *value);
/* Takes away exactly what json_edit_put() added, unless that leaves the object empty: then it is "{}". */
const char *json_edit_remove(struct arena *arena, const char *text, struct slice object, const char *key);
