#include "ssh/wire.h"

static struct slice take_bytes(struct ssh_reader *reader, uint64_t count) {
    reader->is_short |= count > reader->rest.length;
    struct slice taken = slice_first(reader->rest, reader->is_short ? 0 : count);
    reader->rest = slice_skip(reader->rest, taken.length);
    return taken;
}

uint64_t ssh_take_number(struct ssh_reader *reader, size_t size) {
    struct slice bytes = take_bytes(reader, size);
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.length; i++)
        number = number << 8 | (uint8_t)bytes.data[i];
    return number;
}

struct slice ssh_take_string(struct ssh_reader *reader) {
    return take_bytes(reader, ssh_take_number(reader, 4));
}

void ssh_append_number(struct buffer *out, uint32_t number) {
    for (int shift = 24; shift >= 0; shift -= 8)
        buffer_append_byte(out, (char)(number >> shift));
}

void ssh_append_string(struct buffer *out, struct slice text) {
    ssh_append_number(out, (uint32_t)text.length);
    buffer_append(out, text);
}

bool ssh_list_has(struct slice list, struct slice wanted) {
    for (struct ssh_reader items = {list}; ssh_has_more(&items);)
        if (slice_equals(ssh_take_string(&items), wanted) && !items.is_short)
            return true;
    return false;
}
