#include "conf/presets/presets.h"

#include "conf/presets/file.h"

bool preset_is_named(struct slice word) {
    return preset_file_find(slice_take_until(&word, ':')) != NULL;
}

static bool has_label(struct slice host, const char *label) {
    while (host.length)
        if (slice_equals(slice_take_until(&host, '.'), slice_of(label)))
            return true;
    return false;
}

/* How well the preset fits the host; 0 if none of its rules has it. A host with the preset's name in it ranks
 * highest, and a rule without a wildcard next. */
static unsigned rank(struct arena *arena, const struct preset *preset, struct slice host) {
    bool is_own = has_label(host, preset->name);
    unsigned best = 0;
    vector_each (rule, &preset->allow->children)
        for (size_t i = 0; i < preset->each.count || i == 0; i++) {
            const char *url = mapping_find(*rule, "url")->text;
            struct slice rest = slice_of(
                preset->each.count ? preset_substitute(arena, url, "{each}", preset->each.items[i]) : url);
            slice_take_prefix(&rest, SLICE("https://"));
            struct slice name = slice_take_until(&rest, '/');
            bool is_wildcard = slice_take_prefix(&name, SLICE("*"));
            bool is_shared =
                rest.length && !is_own; /* the preset has only one path on a host that many use */
            if (!is_shared && (is_wildcard ? slice_ends_with(host, name) : slice_equals(host, name))) {
                unsigned found = is_own ? 3 : 2 - is_wildcard;
                best = found > best ? found : best;
            }
        }
    return best;
}

const char *preset_for_host(struct slice host) {
    struct slice domain = host;
    for (struct slice rest = host; slice_has(rest, '.'); slice_take_until(&rest, '.'))
        domain = rest;
    AUTO_ARENA struct arena arena = {0};
    struct loader loader = {.arena = &arena, .error = &(struct error){""}};
    const char *name = NULL;
    unsigned best = 0;
    for (const struct preset_file *file = preset_files; file < preset_files + preset_file_count; file++) {
        struct preset *preset = NULL;
        unsigned found = domain.length &&
                                 memmem(file->text, strlen(file->text), domain.data, domain.length) &&
                                 preset_load(&loader, file, &preset)
                             ? rank(&arena, preset, host)
                             : 0;
        name = found > best ? file->name : name;
        best = found > best ? found : best;
    }
    loader_free(&loader);
    return name;
}
