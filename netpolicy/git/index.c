#include "netpolicy/git/index.h"

#include "base/checksum.h"

enum {
    HEADER_SIZE = 12,
    MODE_OFFSET = 24,
    USER_OFFSET = 28,
    GROUP_OFFSET = 32,
    STATUS_SIZE = 40,
    FLAG_EXTENDED = 0x4000,
    EXTENDED_SKIP_WORKTREE = 0x4000,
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

/* Git checks a path when it adds it to the index, but not when it checks the file out, so we must. */
static bool is_ordinary_path(struct slice path) {
    bool is_ordinary = path.length > 0 && path.length < NAME_LENGTH_MASK;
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
    *entry = (struct index_entry){
        .path = buffer_slice(path),
        .object = {whole.data + STATUS_SIZE, hash_size},
        .is_submodule = type == TYPE_SUBMODULE,
        .skips_worktree = flags & FLAG_EXTENDED && number_at(whole, fixed - 2, 2) & EXTENDED_SKIP_WORKTREE,
        .is_folder = type != TYPE_FILE && type != TYPE_LINK && type != TYPE_SUBMODULE};
    if (version < 4)
        *rest = slice_skip(whole, slice_first(whole, (fixed + entry->path.length + 8) & ~(size_t)7).length);
    entry->stored = slice_first(whole, whole.length - rest->length);
    /* A name that is too long for its length field ends at its NUL. In version 4 each later name could repeat
     * it at no cost in size, so reading stops there. */
    if (entry->path.length >= NAME_LENGTH_MASK)
        return version < 4 && (flags & NAME_LENGTH_MASK) == NAME_LENGTH_MASK;
    return entry->path.length == (flags & NAME_LENGTH_MASK);
}

static bool has_only_plain_extensions(struct slice rest, size_t hash_size) {
    /* Git looks for the EOIE extension at a fixed distance from the end, and it says where other extensions
     * start. */
    size_t distance = 12 + 2 * hash_size;
    if (rest.length >= distance && memcmp(rest.data + rest.length - distance, "EOIE", 4) == 0)
        return false;
    while (rest.length >= 8 + hash_size) {
        size_t size = 8 + number_at(rest, 4, 4);
        /* Only an extension that starts with a capital is optional. */
        if (size > rest.length || rest.data[0] < 'A' || rest.data[0] > 'Z')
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

struct translating {
    const struct index_translation *translation;
    size_t version;
    size_t count;
    const char *end; /* of the entries */
    struct buffer out;
    bool has_extended_flags;
    bool has_changed;
};

static void set_number(char *place, size_t width, size_t number) {
    for (; width--; number >>= 8)
        place[width] = (char)number;
}

static bool change_number(char *place, uint32_t from, uint32_t to) {
    if (from == to || number_at((struct slice){place, sizeof from}, 0, sizeof from) != from)
        return false;
    set_number(place, sizeof to, to);
    return true;
}

static void translate_entry(const struct index_entry *entry, void *context) {
    struct translating *translating = context;
    const struct index_translation *change = translating->translation;
    size_t flags_at = STATUS_SIZE + entry->object.length;
    size_t flags = number_at(entry->stored, flags_at, 2);
    size_t extended = flags & FLAG_EXTENDED ? number_at(entry->stored, flags_at + 2, 2) : 0;
    struct slice name = translating->version < 4
                            ? entry->path
                            : slice_skip(entry->stored, flags_at + (flags & FLAG_EXTENDED ? 4 : 2));
    if (change->skips_worktree(entry, change->context) != entry->skips_worktree) {
        extended ^= EXTENDED_SKIP_WORKTREE;
        translating->has_changed = true;
    }
    size_t fixed = flags_at + (extended ? 4 : 2);
    size_t size = translating->version < 4 ? (fixed + name.length + 8) & ~(size_t)7 : fixed + name.length;
    char *out = memset(buffer_reserve(&translating->out, size), 0, size);
    memcpy(out, entry->stored.data, flags_at);
    set_number(out + flags_at, 2, extended ? flags | FLAG_EXTENDED : flags & ~(size_t)FLAG_EXTENDED);
    set_number(out + flags_at + 2, fixed - flags_at - 2, extended);
    memcpy(out + fixed, name.data, name.length);
    buffer_commit(&translating->out, size);
    translating->has_changed |= change_number(out + USER_OFFSET, change->from.user, change->to.user);
    translating->has_changed |= change_number(out + GROUP_OFFSET, change->from.group, change->to.group);
    translating->has_extended_flags |= extended != 0;
    translating->end = entry->stored.data + entry->stored.length;
    translating->count++;
}

/* The extensions EOIE and IEOT hold offsets of entries, which have changed. They are dropped, since git can
 * do without them. */
static void copy_extensions(struct slice rest, size_t hash_size, struct buffer *out) {
    while (rest.length >= 8 + hash_size) {
        struct slice extension = slice_first(rest, 8 + number_at(rest, 4, 4));
        if (memcmp(rest.data, "EOIE", 4) != 0 && memcmp(rest.data, "IEOT", 4) != 0)
            buffer_append(out, extension);
        rest = slice_skip(rest, extension.length);
    }
}

void git_index_translate(struct buffer *index, size_t hash_size,
                         const struct index_translation *translation) {
    struct slice whole = buffer_slice(index);
    struct translating translating = {.translation = translation, .version = number_at(whole, 4, 4)};
    struct buffer *out = &translating.out;
    buffer_reserve(out, whole.length + 4096);
    buffer_append(out, slice_first(whole, HEADER_SIZE));
    git_index_read(whole, hash_size, translate_entry, &translating);
    if (!translating.has_changed || translating.count != number_at(whole, 8, 4)) {
        buffer_free(out);
        return;
    }
    if (translating.version < 4)
        set_number(out->memory + 4, 4, translating.has_extended_flags ? 3 : 2);
    copy_extensions(slice_skip(whole, (size_t)(translating.end - whole.data)), hash_size, out);
    char *checksum = buffer_reserve(out, hash_size);
    checksum_compute(buffer_slice(out), hash_size, checksum);
    buffer_commit(out, hash_size);
    buffer_free(index);
    *index = *out;
}
