#include "netpolicy/git/settings.h"

#include "base/error.h"

#include <errno.h>

/* The index comes out only in a form that can be checked. Refs that are packed vanish from the other side's
 * view until packed-refs has been carried. A gc in the background would be killed with its locks held. */
#define SHADOW_SETTINGS                                                         \
    "[core]\n\tsplitIndex = false\n"                                            \
    "[index]\n\trecordEndOfIndexEntries = false\n\trecordOffsetTable = false\n" \
    "[gc]\n\tpackRefs = false\n\tautoDetach = false\n"

enum {
    NEW_SETTING_LIMIT = 10000
};

bool settings_copy_in(struct arena *arena, struct shadow_part *part, int real, int copy) {
    for (size_t i = 0; i < GIT_CONFIG_FILE_COUNT; i++) {
        if (!folder_has(real, git_config_files[i]))
            continue;
        AUTO_BUFFER struct buffer text = {0};
        git_config config = git_config_read(arena, real, git_config_files[i]);
        config = git_config_without_credentials(arena, &config);
        git_config_write(&config, &text);
        buffer_append(&text, SLICE(SHADOW_SETTINGS));
        git_config_parse(arena, buffer_slice(&text), &part->settings[i]);
        if (!folder_write_file(copy, git_config_files[i], buffer_slice(&text), NULL))
            return false;
    }
    return true;
}

static struct git_setting *find(const git_config *config, const struct git_setting *wanted, bool with_value) {
    vector_each (setting, config)
        if (strcmp(setting->section, wanted->section) == 0 && strcmp(setting->key, wanted->key) == 0 &&
            slice_equals(slice_of(setting->subsection), slice_of(wanted->subsection)) &&
            (!with_value || slice_equals(slice_of(setting->value), slice_of(wanted->value))))
            return setting;
    return NULL;
}

static bool is_about_sparseness(const struct git_setting *setting) {
    return git_setting_is(setting, "core.sparsecheckout") ||
           git_setting_is(setting, "core.sparsecheckoutcone") || git_setting_is(setting, "index.sparse");
}

static bool may_come_out(const git_config *outside, const struct git_setting *setting) {
    static const char *const booleans[] = {"true", "false", NULL};
    if (!setting->value || !git_setting_is_harmless(setting))
        return false;
    if (is_about_sparseness(setting))
        return name_is_listed(booleans, setting->value);
    if (find(outside, setting, false))
        return false;
    /* Git sets this for a sparse checkout. It would make a bare repository's worktrees bare too. */
    if (git_setting_is(setting, "extensions.worktreeconfig"))
        return strcmp(setting->value, "true") == 0 &&
               !slice_equals(slice_of(git_config_get(outside, "core.bare")), SLICE("true"));
    /* A new remote would let the sandbox choose where the host's git sends things. */
    if (git_setting_is(setting, "branch.*.remote"))
        return strcmp(setting->value, ".") == 0 ||
               find(outside, &(struct git_setting){"remote", setting->value, "url"}, false);
    return git_setting_is(setting, "branch.*.merge");
}

static void append_name(struct buffer *out, const struct git_setting *setting) {
    buffer_append_format(out, " %s.%s%s%s", setting->section, setting->subsection ? setting->subsection : "",
                         setting->subsection ? "." : "", setting->key);
}

static bool bring_out(int real, int copy, const char *name, const git_config *at_start, struct buffer *lost) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer text = {.is_secret = true};
    struct stat status = {.st_mode = 0644};
    git_config outside = {0};
    if (!folder_load_file(real, name, GIT_CONFIG_SIZE_LIMIT, &text, &status) && errno != ENOENT)
        return true; /* the sandbox was shown none of it */
    bool is_understood = git_config_parse(&arena, buffer_slice(&text), &outside);
    git_config inside = git_config_read(&arena, copy, name);
    git_config added = {0};
    bool has_replaced = false;
    for (size_t i = 0; i < inside.count && i < at_start->count + NEW_SETTING_LIMIT; i++) {
        const struct git_setting *setting = &inside.items[i];
        if (find(at_start, setting, true) || find(&outside, setting, true))
            continue;
        struct git_setting *earlier = find(&outside, setting, false);
        if (!is_understood || !may_come_out(&outside, setting)) {
            append_name(lost, setting);
        } else if (earlier) {
            earlier->value = setting->value;
            has_replaced = true;
        } else {
            vector_push(&arena, &added, *setting);
        }
    }
    if (has_replaced) { /* otherwise the file keeps its comments */
        buffer_clear(&text);
        git_config_write(&outside, &text);
    } else if (buffer_length(&text) && !slice_ends_with(buffer_slice(&text), SLICE("\n"))) {
        buffer_append_byte(&text, '\n');
    }
    git_config_write(&added, &text);
    status.st_mtim.tv_nsec = UTIME_NOW;
    return (!has_replaced && !added.count) || folder_write_file(real, name, buffer_slice(&text), &status);
}

void settings_bring_out(const struct shadow *shadow, const struct shadow_part *part, int real, int copy) {
    AUTO_BUFFER struct buffer lost = {0};
    for (size_t i = 0; i < GIT_CONFIG_FILE_COUNT; i++)
        if (!bring_out(real, copy, git_config_files[i], &part->settings[i], &lost))
            log_line("cannot record the sandbox's settings in %s%s/%s: %m", shadow->path, part->path,
                     git_config_files[i]);
    if (buffer_length(&lost))
        log_line("these git settings of %s%s ended with the sandbox:%.300s", shadow->path, part->path,
                 buffer_string(&lost));
}
