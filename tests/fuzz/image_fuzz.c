/* Whatever an image's JSON says, a digest is safe as a file's name, and no field runs into another. */
#include "netpolicy/images/description.h"
#include "tests/fuzz/fuzz.h"

#define ANY_DIGEST DIGEST_PREFIX "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void check_digest(struct slice json, bool is_index) {
    AUTO_BUFFER struct buffer digest = {0};
    if (!description_find_digest(json, is_index, &digest))
        return;
    assert(buffer_length(&digest) == strlen(ANY_DIGEST));
    assert(slice_is_word(slice_skip(buffer_slice(&digest), strlen(DIGEST_PREFIX)), ""));
}

static void check_decoding(struct slice description, bool is_ours) {
    AUTO_ARENA struct arena arena = {0};
    struct image image;
    if (!description_decode(&arena, description, &image)) {
        assert(!is_ours);
        return;
    }
    assert(is_ours ? strcmp(image.digest, ANY_DIGEST) == 0 : !strchr(image.digest, '/'));
    vector_each (variable, &image.environment)
        assert(strchr(*variable, '=') > *variable);
}

void fuzz(struct slice input) {
    check_digest(input, true);
    check_digest(input, false);
    check_decoding(input, false);
    AUTO_BUFFER struct buffer description = {0};
    buffer_append(&description, SLICE(ANY_DIGEST "\0"));
    if (description_add_config(input, &description, &(struct error){0}))
        check_decoding(buffer_slice(&description), true);
}
