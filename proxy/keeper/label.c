#include "proxy/keeper/label.h"

#include <stdio.h>

bool label_name_container(struct label *label, struct slice name, struct slice namespace,
                          struct error *error) {
    if (namespace.length && (!slice_is_word(namespace, "-") || namespace.length > NAMESPACE_LIMIT))
        return fail(error, "a namespace's name has at most %d letters, digits and -", NAMESPACE_LIMIT);
    if ((name.length || namespace.length) &&
        (!slice_is_word(name, "-_.") || name.length > CONTAINER_NAME_LIMIT))
        return fail(error, "a container's name has at most %d letters, digits, - _ and .",
                    CONTAINER_NAME_LIMIT);
    snprintf(label->text, sizeof label->text, "%.*s%s%.*s", SLICE_ARGS(namespace),
             namespace.length ? "/" : "", SLICE_ARGS(name));
    label->is_container = true;
    return true;
}

struct slice label_namespace(const struct label *label) {
    struct slice text = slice_of(label->text);
    return slice_has(text, '/') ? slice_take_until(&text, '/') : SLICE("");
}

struct slice label_plain_name(const struct label *label) {
    return label->is_container ? SLICE("") : slice_of(label->text);
}

void label_write_container(struct json_writer *json, const struct label *label) {
    struct slice namespace = label_namespace(label);
    if (namespace.length) {
        json_write_bytes(JSON_KEY(json, "namespace"), namespace);
        json_write_string(JSON_KEY(json, "pod"), label->text + namespace.length + 1);
    } else if (label->is_container) {
        json_write_string(JSON_KEY(json, "container"), label->text);
    }
}
