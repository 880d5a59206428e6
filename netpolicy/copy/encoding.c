#include "netpolicy/copy/encoding.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

void encoding_put_number(struct buffer *out, uint64_t number) {
    number = htole64(number);
    buffer_append(out, (struct slice){(const char *)&number, sizeof number});
}

void encoding_put_bytes(struct buffer *out, struct slice bytes) {
    encoding_put_number(out, bytes.length);
    buffer_append(out, bytes);
    buffer_append_byte(out, 0);
}

void encoding_put_text(struct buffer *out, const char *text) {
    encoding_put_bytes(out, slice_of(text));
}

bool encoding_load(struct arena *arena, int folder, const char *name, struct decoder *decoder) {
    AUTO_CLOSE int file = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0)
        return false;
    errno = EFBIG;
    if (status.st_size > INT32_MAX)
        return false;
    char *bytes = arena_new(arena, (size_t)status.st_size + 1);
    *decoder = (struct decoder){{bytes, (size_t)status.st_size}};
    return read(file, bytes, decoder->rest.length) == status.st_size;
}

uint64_t encoding_take_number(struct decoder *decoder) {
    uint64_t number = 0;
    decoder->is_damaged |= decoder->rest.length < sizeof number;
    if (decoder->is_damaged)
        return 0;
    memcpy(&number, decoder->rest.data, sizeof number);
    decoder->rest = slice_skip(decoder->rest, sizeof number);
    return le64toh(number);
}

struct slice encoding_take_bytes(struct decoder *decoder) {
    uint64_t length = encoding_take_number(decoder);
    decoder->is_damaged |= length >= decoder->rest.length || decoder->rest.data[length];
    if (decoder->is_damaged)
        return SLICE("");
    struct slice bytes = slice_first(decoder->rest, length);
    decoder->rest = slice_skip(decoder->rest, length + 1);
    return bytes;
}

const char *encoding_take_text(struct decoder *decoder) {
    return encoding_take_bytes(decoder).data;
}
