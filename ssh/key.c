#include "ssh/key.h"

#include "base/checksum.h"
#include "base/file.h"
#include "ssh/wire.h"

enum {
    KEY_TEXT_LIMIT = 64 * 1024
};

struct slice ssh_key_type(struct slice key) {
    return ssh_take_string(&(struct ssh_reader){key});
}

static struct slice decode(struct arena *arena, struct slice text) {
    if (text.length > KEY_TEXT_LIMIT || !slice_is_word(text, "+/="))
        return SLICE("");
    AUTO_BUFFER struct buffer bytes = {0};
    buffer_append_from_base64(&bytes, text);
    return (struct slice){arena_copy(arena, buffer_slice(&bytes).data, buffer_length(&bytes)),
                          buffer_length(&bytes)};
}

struct slice ssh_key_parse(struct arena *arena, struct slice line) {
    struct slice type = slice_take_word(&line, " \t\r\n");
    for (struct slice word; (word = slice_take_word(&line, " \t\r\n")).length; type = word) {
        struct slice key = slice_is_word(type, "-@.") ? decode(arena, word) : SLICE("");
        if (slice_equals(ssh_key_type(key), type))
            return key;
    }
    return SLICE("");
}

struct slice ssh_key_read(struct arena *arena, const char *path) {
    AUTO_BUFFER struct buffer text = {.is_secret = true};
    struct error ignored; /* to every caller, a file that cannot be read is one with no key */
    if (!file_require_regular(path, &ignored) ||
        !file_read_optional_text(path, KEY_TEXT_LIMIT, &text, &ignored))
        return SLICE("");
    return ssh_key_parse(arena, buffer_slice(&text));
}

const char *ssh_key_format(struct arena *arena, struct slice key) {
    AUTO_BUFFER struct buffer text = {0};
    buffer_append_base64(&text, key);
    return arena_format(arena, "%.*s %s", SLICE_ARGS(ssh_key_type(key)), buffer_string(&text));
}

const char *ssh_key_fingerprint(struct arena *arena, struct slice key) {
    AUTO_BUFFER struct buffer text = {0};
    char digest[SHA256_SIZE];
    checksum_compute(key, sizeof digest, digest);
    buffer_append_base64(&text, SLICE_OF_STRUCT(digest));
    return arena_format(arena, "SHA256:%.*s", (int)buffer_length(&text) - 1, buffer_string(&text));
}
