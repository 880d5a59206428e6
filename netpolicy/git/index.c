#include "netpolicy/git/index.h"

#include "netpolicy/git/checksum.h"

#include <endian.h>

enum {
    HEADER_SIZE = 12,
    MODE_OFFSET = 24,
    USER_OFFSET = 28,
    GROUP_OFFSET = 32,
    STATUS_SIZE = 40,
    FLAG_EXTENDED = 0x4000,
    NAME_LENGTH_MASK = 0xfff,
    PATH_LIMIT = 4096,
    TYPE_MASK = 0170000,
    TYPE_FILE = 0100000,
    TYPE_LINK = 0120000,
    TYPE_SUBMODULE = 0160000,
};

static size_t number_at(struct slice bytes, size_t offset, size_t width) {
    size_t number = 0;
    for (size_t i = offset; i < offset + width && i < bytes.length; i++)
        number = number << 8 | (uint8_t)bytes.data[i];
    return number;
}

/* Git checks this when it adds a path, and not when it checks one out. */
static bool is_ordinary_path(struct slice path) {
    bool is_ordinary = path.length > 0;
    while (path.length && is_ordinary) {
        struct slice name = slice_take_until(&path, '/');
        is_ordinary = name.length && !slice_equals(name, SLICE(".")) && !slice_equals(name, SLICE("..")) &&
                      !slice_equals_any_case(name, SLICE(".git"));
    }
    return is_ordinary;
}

/* Version 4 starts a name by saying how much of the last one to drop. */
static bool drop_suffix(struct slice *rest, struct buffer *path) {
    size_t count = 0;
    for (bool goes_on = true; goes_on; count += goes_on) {
        if (!rest->length || count > PATH_LIMIT)
            return false;
        goes_on = rest->data[0] & 0x80;
        count = count << 7 | (rest->data[0] & 0x7f);
        *rest = slice_skip(*rest, 1);
    }
    if (count > buffer_length(path))
        return false;
    path->end -= count;
    return true;
}

static bool take_entry(struct slice *rest, size_t version, size_t hash_size, struct buffer *path,
                       struct index_entry *entry) {
    struct slice whole = *rest;
    size_t flags = number_at(whole, STATUS_SIZE + hash_size, 2);
    size_t fixed = STATUS_SIZE + hash_size + (flags & FLAG_EXTENDED ? 4 : 2);
    if (whole.length <= fixed)
        return false;
    *rest = slice_skip(whole, fixed);
    if (version < 4)
        buffer_clear(path);
    else if (!drop_suffix(rest, path))
        return false;
    buffer_append(path, slice_take_until(rest, 0));
    size_t type = number_at(whole, MODE_OFFSET, 4) & TYPE_MASK;
    *entry =
        (struct index_entry){.path = buffer_slice(path),
                             .object = {whole.data + STATUS_SIZE, hash_size},
                             .is_submodule = type == TYPE_SUBMODULE,
                             .is_folder = type != TYPE_FILE && type != TYPE_LINK && type != TYPE_SUBMODULE};
    if (version < 4)
        *rest = slice_skip(whole, slice_first(whole, (fixed + entry->path.length + 8) & ~(size_t)7).length);
    return entry->path.length == (flags & NAME_LENGTH_MASK) && entry->path.length < NAME_LENGTH_MASK;
}

static bool has_only_plain_extensions(struct slice rest, size_t hash_size) {
    /* Git looks for this one at a fixed distance from the end. */
    size_t distance = 12 + 2 * hash_size;
    if (rest.length >= distance && memcmp(rest.data + rest.length - distance, "EOIE", 4) == 0)
        return false;
    while (rest.length >= 8 + hash_size) {
        size_t size = 8 + number_at(rest, 4, 4);
        if (size > rest.length || rest.data[0] < 'A' || rest.data[0] > 'Z') /* only these are optional */
            return false;
        rest = slice_skip(rest, size);
    }
    return rest.length == hash_size;
}

bool git_index_read(struct slice index, size_t hash_size, index_visitor *visit, void *context) {
    size_t version = number_at(index, 4, 4);
    if (index.length < HEADER_SIZE + hash_size || memcmp(index.data, "DIRC", 4) != 0 || version < 2 ||
        version > 4)
        return false;
    AUTO_BUFFER struct buffer path = {0};
    struct slice rest = slice_skip(index, HEADER_SIZE);
    bool is_ordinary = true;
    for (size_t count = number_at(index, 8, 4); count; count--) {
        struct index_entry entry;
        if (!take_entry(&rest, version, hash_size, &path, &entry))
            return false;
        is_ordinary = is_ordinary && !entry.is_folder && is_ordinary_path(entry.path);
        visit(&entry, context);
    }
    return is_ordinary && has_only_plain_extensions(rest, hash_size);
}

struct owner_change {
    struct identity from;
    struct identity to;
    bool has_changed;
};

static bool change_number(char *place, uint32_t from, uint32_t to) {
    if (from == to || number_at((struct slice){place, sizeof from}, 0, sizeof from) != from)
        return false;
    memcpy(place, &(uint32_t){htobe32(to)}, sizeof to);
    return true;
}

static void change_entry(const struct index_entry *entry, void *context) {
    struct owner_change *change = context;
    char *status = (char *)entry->object.data - STATUS_SIZE;
    change->has_changed |= change_number(status + USER_OFFSET, change->from.user, change->to.user);
    change->has_changed |= change_number(status + GROUP_OFFSET, change->from.group, change->to.group);
}

void git_index_change_owner(struct buffer *index, size_t hash_size, struct identity from,
                            struct identity to) {
    struct owner_change change = {from, to};
    git_index_read(buffer_slice(index), hash_size, change_entry, &change);
    if (!change.has_changed)
        return;
    struct slice content = slice_first(buffer_slice(index), buffer_length(index) - hash_size);
    checksum_compute(content, hash_size, (char *)content.data + content.length);
}
