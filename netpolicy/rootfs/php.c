#include "netpolicy/rootfs/php.h"

#include "base/file.h"

#include <glob.h>

enum {
    FILE_SIZE_LIMIT = 1024 * 1024,
    NUMBER_LENGTH_LIMIT = 5, /* "2048M" */
};

static bool is_harmless(struct slice name, struct slice value) {
    uint64_t number = 0;
    if (slice_equals(name, SLICE("extension")) || slice_equals(name, SLICE("zend_extension")))
        return slice_is_word(value, "\"/._-");
    if (slice_equals_any_case(value, SLICE("on")) || slice_equals_any_case(value, SLICE("off")))
        return true;
    slice_take_prefix(&value, SLICE("-"));
    return value.length <= NUMBER_LENGTH_LIMIT && slice_to_bytes(value, &number);
}

static void append_harmless(const char *path, struct buffer *out) {
    AUTO_BUFFER struct buffer text = {0};
    struct error ignored; /* PHP outside passes over it too */
    file_read(path, FILE_SIZE_LIMIT, &text, &ignored);
    for (struct slice rest = buffer_slice(&text); rest.length;) {
        struct slice line = slice_take_until(&rest, '\n');
        if (!line.length || line.data[0] == ';')
            continue;
        struct slice name = slice_trim(slice_take_until(&line, '='));
        struct slice value = slice_trim(slice_take_until(&line, ';'));
        if (slice_is_word(name, "._") && is_harmless(name, value))
            buffer_append_format(out, "%.*s=%.*s\n", SLICE_ARGS(name), SLICE_ARGS(value));
    }
}

static void add_version(struct arena *arena, generated_file_vector *files, const char *folder) {
    AUTO_BUFFER struct buffer settings = {0};
    const char *path = path_absolute(arena, folder, "php.ini");
    glob_t parts = {0};
    append_harmless(path, &settings);
    glob(path_absolute(arena, folder, "conf.d/*.ini"), 0, NULL, &parts);
    for (size_t i = 0; i < parts.gl_pathc; i++)
        append_harmless(parts.gl_pathv[i], &settings);
    globfree(&parts);
    generated_files_add(arena, files, path, buffer_slice(&settings));
}

void php_add_settings(struct arena *arena, generated_file_vector *files) {
    glob_t versions = {0};
    glob("/etc/php/*/cli", 0, NULL, &versions);
    for (size_t i = 0; i < versions.gl_pathc; i++)
        add_version(arena, files, versions.gl_pathv[i]);
    globfree(&versions);
}
