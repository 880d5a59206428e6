#include "conf/model/source.h"

#include "base/file.h"
#include "conf/model/locations.h"

#include <sys/stat.h>

const char *env_file_stamp(struct arena *arena, const struct stat *status) {
    return arena_format(arena, "%ju:%ju:%jd.%ld", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino,
                        (intmax_t)status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
}

static const char *find_default(const string_vector *candidates) {
    vector_each (candidate, candidates) {
        /* A file that we may not read, or a dangling link, must be reported and not passed over. */
        struct stat status;
        if (lstat(*candidate, &status) == 0)
            return *candidate;
    }
    return NULL;
}

bool policy_source_read(struct arena *arena, const char *path, bool is_required, struct policy_source *source,
                        struct error *error) {
    source->home = location_home(arena);
    string_vector candidates = location_policies(arena);
    source->name = path ? path : find_default(&candidates);
    if (!source->name)
        return !is_required ||
               fail(error, "there is no policy: give one with -c FILE, or write %s", candidates.items[0]);
    AUTO_BUFFER struct buffer text = {0};
    if (!file_read(source->name, POLICY_SIZE_LIMIT, &text, error))
        return false;
    source->path = path_absolute(arena, NULL, source->name);
    source->text.length = buffer_length(&text);
    source->text.data = arena_copy(arena, buffer_slice(&text).data, source->text.length);
    return true;
}

void policy_source_add_layer(struct arena *arena, struct policy_source *source, struct policy_layer layer) {
    layer.name = arena_format(arena, "%s", layer.name);
    layer.path = layer.path ? path_absolute(arena, NULL, layer.path) : NULL;
    layer.text.data = arena_copy(arena, layer.text.data, layer.text.length);
    vector_push(arena, &source->layers, layer);
}

/* The packed form is NUL-ended strings that each start with a tag; the tag 't' takes all the rest. */
static void pack_string(struct buffer *packed, char tag, const char *string) {
    if (string)
        buffer_append_format(packed, "%c%s%c", tag, string, 0);
}

/* The text is counted, since UTF-16 has NUL bytes. */
static void pack_layer(struct buffer *packed, const struct policy_layer *layer) {
    buffer_append_format(packed, "L%d %d %zu%c%s%c%s%c", layer->kind, layer->use, layer->text.length, 0,
                         layer->name, 0, layer->path ? layer->path : "", 0);
    buffer_append(packed, layer->text);
}

static void unpack_layer(struct arena *arena, struct slice numbers, struct slice *packed,
                         struct policy_source *source) {
    uint64_t kind = 0;
    uint64_t use = 0;
    uint64_t length = 0;
    slice_to_number(slice_take_until(&numbers, ' '), LAYER_FLAGS, &kind);
    slice_to_number(slice_take_until(&numbers, ' '), USE_REVIEW, &use);
    slice_to_number(numbers, packed->length, &length);
    const char *name = slice_take_until(packed, 0).data;
    struct slice path = slice_take_until(packed, 0);
    policy_source_add_layer(arena, source,
                            (struct policy_layer){name, path.length ? path.data : NULL,
                                                  slice_first(*packed, length), (enum layer_kind)kind,
                                                  (enum layer_use)use});
    *packed = slice_skip(*packed, length);
}

int policy_source_pack(const struct policy_source *source, struct error *error) {
    AUTO_BUFFER struct buffer packed = {0};
    pack_string(&packed, 'f', source->path);
    pack_string(&packed, 'n', source->name);
    pack_string(&packed, 'h', source->home);
    vector_each (layer, &source->layers)
        pack_layer(&packed, layer);
    vector_each (flag, &source->allow_flags)
        pack_string(&packed, 'a', *flag);
    vector_each (flag, &source->preset_flags)
        pack_string(&packed, 'p', *flag);
    vector_each (url, &source->ssh_tunnels)
        pack_string(&packed, 'S', *url);
    vector_each (preset, &source->optional_presets)
        pack_string(&packed, 'o', *preset);
    vector_each (finding, &source->findings)
        pack_string(&packed, 'k', *finding);
    vector_each (grant, &source->grants)
        pack_string(&packed, 'g', *grant);
    vector_each (file, &source->env_files)
        buffer_append_format(&packed, "e%s%c%s%c%s%c", file->path, 0, file->stamp, 0, file->objection, 0);
    pack_string(&packed, 'r', source->profile);
    pack_string(&packed, 'l', source->is_learning ? "" : NULL);
    pack_string(&packed, 'q', source->is_asking ? "" : NULL);
    pack_string(&packed, 'i', source->has_image ? "" : NULL);
    pack_string(&packed, 'K', source->has_findings ? "" : NULL);
    buffer_append_byte(&packed, 't');
    buffer_append(&packed, source->text);
    int descriptor = descriptor_holding(buffer_slice(&packed));
    if (descriptor < 0)
        error_set(error, "cannot pass the policy on: %m");
    return descriptor;
}

static struct env_file unpack_env_file(struct arena *arena, const char *path, struct slice *packed) {
    struct slice stamp = slice_take_until(packed, 0);
    struct slice objection = slice_take_until(packed, 0);
    return (struct env_file){path, arena_copy(arena, stamp.data, stamp.length),
                             arena_copy(arena, objection.data, objection.length)};
}

bool policy_source_unpack(struct arena *arena, int descriptor, struct policy_source *source,
                          struct error *error) {
    AUTO_BUFFER struct buffer content = {0};
    if (!descriptor_read_whole(descriptor, &content))
        return fail(error, "cannot read the policy that was passed on: %m");
    struct slice packed = buffer_slice(&content);
    *source = (struct policy_source){0};
    while (packed.length && !slice_take_prefix(&packed, SLICE("t"))) {
        struct slice item = slice_take_until(&packed, 0);
        const char *tagged = arena_copy(arena, item.data, item.length);
        if (tagged[0] == 'f')
            source->path = tagged + 1;
        else if (tagged[0] == 'n')
            source->name = tagged + 1;
        else if (tagged[0] == 'h')
            source->home = tagged + 1;
        else if (tagged[0] == 'r')
            source->profile = tagged + 1;
        else if (tagged[0] == 'l')
            source->is_learning = true;
        else if (tagged[0] == 'q')
            source->is_asking = true;
        else if (tagged[0] == 'i')
            source->has_image = true;
        else if (tagged[0] == 'L')
            unpack_layer(arena, slice_skip(item, 1), &packed, source);
        else if (tagged[0] == 'o')
            vector_push(arena, &source->optional_presets, tagged + 1);
        else if (tagged[0] == 'g')
            vector_push(arena, &source->grants, tagged + 1);
        else if (tagged[0] == 'S')
            vector_push(arena, &source->ssh_tunnels, tagged + 1);
        else if (tagged[0] == 'e')
            vector_push(arena, &source->env_files, unpack_env_file(arena, tagged + 1, &packed));
        else if (tagged[0] == 'K')
            source->has_findings = true;
        else if (tagged[0] == 'k')
            vector_push(arena, &source->findings, tagged + 1);
        else
            vector_push(arena, tagged[0] == 'a' ? &source->allow_flags : &source->preset_flags, tagged + 1);
    }
    source->text = (struct slice){arena_copy(arena, packed.data, packed.length), packed.length};
    return true;
}
