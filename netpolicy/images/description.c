#include "netpolicy/images/description.h"

#include "base/folder.h"
#include "base/json_slice.h"

#if defined(__x86_64__)
#define ARCHITECTURE "amd64"
#elif defined(__aarch64__)
#define ARCHITECTURE "arm64"
#endif

enum {
    JSON_LIMIT = 4 << 20 /* skopeo's own, for a manifest or a configuration */
};

const char *digest_digits(const char *digest) {
    if (strncmp(digest, DIGEST_PREFIX, strlen(DIGEST_PREFIX)) != 0)
        return NULL;
    const char *digits = digest + strlen(DIGEST_PREFIX);
    return strspn(digits, "0123456789abcdef") == DIGEST_DIGITS && !digits[DIGEST_DIGITS] ? digits : NULL;
}

/* As Go's reader does, and so umoci: in any letter case, and the last one counts. */
static struct slice find_member(struct slice object, const char *key) {
    AUTO_BUFFER struct buffer storage = {0};
    struct slice found = {0};
    for (struct json_cursor cursor = {object}; json_cursor_next_member(&cursor);)
        if (slice_equals_any_case(json_slice_text(cursor.key, &storage), slice_of(key)))
            found = cursor.value;
    return found;
}

/* What is missing or null counts as an empty string. */
static bool append_text(struct buffer *out, struct slice value) {
    AUTO_BUFFER struct buffer storage = {0};
    if (!value.length || slice_equals(value, SLICE("null")))
        return true;
    struct slice text = json_slice_text(value, &storage);
    buffer_append(out, text);
    return text.data != NULL;
}

static bool add_string(struct buffer *description, struct slice value) {
    bool is_text = append_text(description, value);
    buffer_append_byte(description, 0);
    return is_text;
}

bool description_find_digest(struct slice json, bool is_index, struct buffer *digest) {
    struct slice descriptor = find_member(json_slice_check(json, 0), is_index ? "manifests" : "config");
    struct json_cursor first = {descriptor};
    if (is_index && json_cursor_next_item(&first))
        descriptor = first.value;
    return append_text(digest, find_member(descriptor, "digest")) && digest_digits(buffer_string(digest));
}

static bool check_platform(struct slice top, struct error *error) {
    AUTO_BUFFER struct buffer platform = {0};
    append_text(&platform, find_member(top, "os"));
    buffer_append_byte(&platform, '/');
    append_text(&platform, find_member(top, "architecture"));
    return strcmp(buffer_string(&platform), "linux/" ARCHITECTURE) == 0 ||
           fail(error, "it is built for %.60s, and this machine is linux/" ARCHITECTURE,
                buffer_string(&platform));
}

bool description_add_config(struct slice json, struct buffer *description, struct error *error) {
    struct slice top = json_slice_check(json, 0);
    if (!json_slice_starts(top, '{'))
        return fail(error, "its configuration is not a JSON object");
    if (!check_platform(top, error))
        return false;
    struct slice settings = find_member(top, "config");
    bool is_text = add_string(description, find_member(settings, "WorkingDir"));
    for (struct json_cursor cursor = {find_member(settings, "Env")};
         is_text && json_cursor_next_item(&cursor);)
        is_text = add_string(description, cursor.value);
    if (!is_text)
        return fail(error, "its WorkingDir or Env is not text");
    return buffer_length(description) <= DESCRIPTION_LIMIT ||
           fail(error, "its variables take more than %d MiB", DESCRIPTION_LIMIT >> 20);
}

static bool read_blob(int layout, struct buffer *digest, struct buffer *content) {
    AUTO_FREE char *path = memory_format("blobs/sha256/%s", digest_digits(buffer_string(digest)));
    return folder_read_file(layout, path, JSON_LIMIT, content);
}

bool description_read_layout(int layout, struct buffer *description, struct error *error) {
    AUTO_BUFFER struct buffer index = {0};
    AUTO_BUFFER struct buffer manifest = {0};
    AUTO_BUFFER struct buffer config_digest = {0};
    AUTO_BUFFER struct buffer config = {0};
    if (!folder_read_file(layout, "index.json", JSON_LIMIT, &index) ||
        !description_find_digest(buffer_slice(&index), true, description) ||
        !read_blob(layout, description, &manifest) ||
        !description_find_digest(buffer_slice(&manifest), false, &config_digest) ||
        !read_blob(layout, &config_digest, &config))
        return fail(error, "its manifest or configuration is missing, damaged or larger than %d MiB",
                    JSON_LIMIT >> 20);
    buffer_append_byte(description, 0);
    return description_add_config(buffer_slice(&config), description, error);
}

static const char *take_string(struct arena *arena, struct slice *rest) {
    struct slice text = slice_take_until(rest, 0);
    return arena_copy(arena, text.data, text.length);
}

bool description_decode(struct arena *arena, struct slice description, struct image *image) {
    image->digest = take_string(arena, &description);
    image->working_directory = take_string(arena, &description);
    image->environment = (string_vector){0};
    while (description.length) {
        const char *variable = take_string(arena, &description);
        if (variable[0] != '=' && strchr(variable, '='))
            vector_push(arena, &image->environment, variable);
    }
    return digest_digits(image->digest) != NULL;
}
