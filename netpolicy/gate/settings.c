#include "netpolicy/gate/settings.h"

#include "base/file.h"
#include "netpolicy/git/setting_kinds.h"

#include <errno.h>
#include <stdlib.h>

enum {
    PRIVATE_FILE_LIMIT = 64
};

/* How the sandbox's view of one settings file differs from the real file. */
struct private_settings {
    struct list link;
    struct arena arena;
    const char *path;
    git_config added;
    git_config removed;
};

struct merge {
    const struct gate_place *place;
    struct arena *arena;
    git_config real;
    struct table shown;   /* the real settings, by what the sandbox sees of them */
    struct table written; /* the sandbox's, by name and value */
    struct table written_names;
    struct table remotes; /* the names of the remotes that will have an address */
    struct table real_remotes;
    struct table private_names;
    struct private_settings *private;
};

static struct slice key_of(struct arena *arena, const struct git_setting *setting) {
    return slice_of(arena_format(arena, "%s\n%s%s", git_setting_name(arena, setting),
                                 setting->value ? "=" : "", setting->value ? setting->value : ""));
}

static bool turns_sparse_index_off(const struct git_setting *setting) {
    return git_setting_is(setting, "index.sparse") && !git_setting_is_true(setting);
}

/* Removes a setting's credentials, and returns false if the sandbox is not to see it at all. Besides
 * credentials, that is true of settings that would make git write an index that the gate cannot check whole,
 * or repack after each commit. */
static bool make_shown(struct arena *arena, struct git_setting *setting) {
    return git_setting_drop_credentials(arena, setting) && !git_setting_is(setting, "core.splitindex") &&
           !git_setting_is(setting, "gc.auto") && !git_setting_is(setting, "maintenance.auto") &&
           (strcmp(setting->section, "index") != 0 || strcmp(setting->key, "version") == 0 ||
            turns_sparse_index_off(setting));
}

static int read_real(const struct gate_place *place, struct arena *arena, struct buffer *text,
                     git_config *real) {
    size_t length = strlen(place->path);
    int problem = place_read(place, length, "", GIT_CONFIG_SIZE_LIMIT, text);
    if (problem && problem != ENOENT)
        return problem;
    return git_config_parse(arena, buffer_slice(text), real) ? 0 : EBADMSG;
}

static struct private_settings *find_private(const struct gate_place *place, size_t *count) {
    list_each (link, &place->gate->private_settings) {
        struct private_settings *private = CONTAINER_OF(link, struct private_settings, link);
        if (strcmp(private->path, place->path) == 0)
            return private;
        ++*count;
    }
    return NULL;
}

static void free_private(struct private_settings *private) {
    if (!private)
        return;
    list_remove(&private->link);
    arena_free(&private->arena);
    free(private);
}

int settings_show(const struct gate_place *place, struct buffer *shown) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer text = {0};
    AUTO_TABLE struct table left_out = {0};
    git_config real = {0};
    git_config view = {0};
    int problem = read_real(place, &arena, &text, &real);
    const struct private_settings *private = find_private(place, &(size_t){0});
    for (size_t i = 0; private && i < private->removed.count; i++)
        table_add(&left_out, NULL, key_of(&arena, &private->removed.items[i]), &arena);
    for (size_t i = 0; private && i < private->added.count; i++)
        table_add(&left_out, NULL, key_of(&arena, &private->added.items[i]), &arena);
    vector_each (setting, &real)
        if (make_shown(&arena, setting) && (!private || !table_get(&left_out, NULL, key_of(&arena, setting))))
            vector_push(&arena, &view, *setting);
    for (size_t i = 0; private && i < private->added.count; i++)
        vector_push(&arena, &view, private->added.items[i]);
    git_config_write(&view, shown);
    return problem;
}

static bool has_credentials(struct arena *arena, const struct git_setting *setting) {
    struct git_setting bare = *setting;
    return !git_setting_drop_credentials(arena, &bare) || bare.value != setting->value ||
           bare.subsection != setting->subsection;
}

static bool is_address(const struct git_setting *setting) {
    return slice_ends_with(slice_of(setting->key), SLICE("url"));
}

/* A fetch refspec must write below refs/remotes. Any other would let the user's next fetch move or prune
 * their own branches. */
static bool only_tracks(const struct git_setting *setting) {
    const char *target = setting->value ? strchr(setting->value, ':') : NULL;
    return !git_setting_is(setting, "remote.*.fetch") || !target || path_below("refs/remotes", target + 1);
}

/* A remote must be on the network or be one that is configured. A path could lead to a repository that the
 * sandbox made, and git takes an unknown remote's name for a path. */
static bool may_add(const struct merge *merge, const struct git_setting *setting) {
    enum setting_kind kind = git_setting_kind(setting);
    if (has_credentials(merge->arena, setting))
        return false;
    if (kind != SETTING_REMOTE)
        return (kind == SETTING_PLAIN && only_tracks(setting) &&
                make_shown(merge->arena, &(struct git_setting){.section = setting->section,
                                                               .subsection = setting->subsection,
                                                               .key = setting->key})) ||
               turns_sparse_index_off(setting);
    return git_address_is_on_network(setting->value) ||
           (!is_address(setting) &&
            (strcmp(setting->value, ".") == 0 || table_get(&merge->remotes, NULL, slice_of(setting->value))));
}

static const char *copy_text(struct arena *arena, const char *text) {
    return text ? arena_format(arena, "%s", text) : NULL;
}

static void keep_private(struct merge *merge, git_config *list, const struct git_setting *setting) {
    struct arena *arena = &merge->private->arena;
    vector_push(arena, list,
                ((struct git_setting){.section = copy_text(arena, setting->section),
                                      .subsection = copy_text(arena, setting->subsection),
                                      .key = copy_text(arena, setting->key),
                                      .value = copy_text(arena, setting->value)}));
}

/* A renamed remote keeps the password that the sandbox was not shown. */
static const struct git_setting *find_same_address(const struct merge *merge,
                                                   const struct git_setting *added) {
    return is_address(added) ? table_get(&merge->shown, merge, slice_of(added->value)) : NULL;
}

static void note_real(struct merge *merge) {
    vector_each (setting, &merge->real) {
        struct git_setting shown = *setting;
        if (!make_shown(merge->arena, &shown))
            continue;
        table_add(&merge->shown, NULL, key_of(merge->arena, &shown), setting);
        if (git_setting_is(setting, "remote.*.url"))
            table_add(&merge->real_remotes, NULL, slice_of(setting->subsection), setting);
        if (is_address(&shown) && shown.value && !table_get(&merge->shown, merge, slice_of(shown.value)))
            table_put(&merge->shown, merge, slice_of(shown.value), setting);
    }
}

static struct slice remote_key(const struct merge *merge, const struct git_setting *setting) {
    return slice_of(arena_format(merge->arena, "%s %s", merge->place->path, setting->subsection));
}

static bool is_of_remote(const struct git_setting *setting) {
    return strcmp(setting->section, "remote") == 0 && setting->subsection;
}

/* Git sets upstream branches and the like all the time, so those changes get no notice. */
static bool is_worth_telling(const struct git_setting *setting) {
    return !setting->subsection && !strstr(setting->key, "sparse") && strcmp(setting->section, "lfs") != 0 &&
           strcmp(setting->section, "extensions") != 0;
}

static void note_shared(const struct merge *merge, const struct git_setting *setting, bool was_there) {
    struct gate *gate = merge->place->gate;
    if (git_setting_is(setting, "remote.*.url") &&
        !table_get(&merge->real_remotes, NULL, slice_of(setting->subsection)))
        table_add(&gate->own_paths, NULL, remote_key(merge, setting), gate);
    if (!was_there && (is_address(setting) || is_worth_telling(setting)))
        notices_add(&gate->notices, NOTICE_CHANGED, merge->place->path, "the sandbox set %s to %s",
                    git_setting_name(merge->arena, setting), setting->value ? setting->value : "true");
}

static git_config choose_additions(struct merge *merge, const git_config *written) {
    struct arena *arena = merge->arena;
    git_config added = {0};
    vector_each (setting, written)
        if (git_setting_is(setting, "remote.*.url") &&
            (find_same_address(merge, setting) || may_add(merge, setting)))
            table_add(&merge->remotes, NULL, slice_of(setting->subsection), setting);
    vector_each (setting, written) {
        struct slice key = key_of(arena, setting);
        table_add(&merge->written_names, NULL, slice_of(git_setting_name(arena, setting)), setting);
        if (!table_add(&merge->written, NULL, key, setting) || table_get(&merge->shown, NULL, key))
            continue;
        const struct git_setting *same =
            git_setting_kind(setting) == SETTING_REMOTE ? find_same_address(merge, setting) : NULL;
        bool lacks_address =
            is_of_remote(setting) && !table_get(&merge->remotes, NULL, slice_of(setting->subsection));
        if (lacks_address || (!same && !may_add(merge, setting))) {
            keep_private(merge, &merge->private->added, setting);
            table_add(&merge->private_names, NULL, slice_of(git_setting_name(arena, setting)), setting);
            continue;
        }
        note_shared(merge, setting, same != NULL);
        struct git_setting addition = *setting;
        addition.value = same ? same->value : setting->value;
        vector_push(arena, &added, addition);
    }
    return added;
}

/* The sandbox cannot remove a remote of the user's. If it were gone, the user's `git push origin` would go to
 * a folder of that name. */
static bool must_stay(const struct merge *merge, const struct git_setting *setting) {
    return is_of_remote(setting) && !table_get(&merge->remotes, NULL, slice_of(setting->subsection)) &&
           !table_get(&merge->place->gate->own_paths, NULL, remote_key(merge, setting));
}

static bool is_dropped(struct merge *merge, const struct git_setting *real) {
    struct git_setting shown = *real;
    if (!make_shown(merge->arena, &shown) || table_get(&merge->written, NULL, key_of(merge->arena, &shown)))
        return false;
    const char *name = git_setting_name(merge->arena, &shown);
    if (git_setting_kind(real) < SETTING_REMOTE || must_stay(merge, real) ||
        table_get(&merge->private_names, NULL, slice_of(name))) {
        keep_private(merge, &merge->private->removed, &shown);
        return false;
    }
    if (is_worth_telling(real) && !table_get(&merge->written_names, NULL, slice_of(name)))
        notices_add(&merge->place->gate->notices, NOTICE_CHANGED, merge->place->path,
                    "the sandbox removed %s, which was %s", name, shown.value ? shown.value : "true");
    return true;
}

static struct slice section_of(struct arena *arena, const struct git_setting *setting) {
    return slice_of(git_setting_name(
        arena,
        &(struct git_setting){.section = setting->section, .subsection = setting->subsection, .key = ""}));
}

/* Copies `text` up to the start of `part`, and advances `text` to the end of `part`. */
static void copy_up_to(struct buffer *out, struct slice *text, struct slice part) {
    size_t before = (size_t)(part.data - text->data);
    buffer_append(out, slice_first(*text, before));
    *text = slice_skip(*text, before + part.length);
}

static void end_line(struct buffer *out) {
    if (buffer_length(out) && !slice_ends_with(buffer_slice(out), SLICE("\n")))
        buffer_append_byte(out, '\n');
}

/* The user's own text stays as it is, comments and all, and none of the sandbox's is copied. A new setting
 * goes at the end of the last section with its heading. */
static void edit(struct merge *merge, struct slice text, const git_config *added, struct buffer *out) {
    struct arena *arena = merge->arena;
    AUTO_TABLE struct table last_of_section = {0};
    for (size_t i = merge->real.count; i--;)
        table_add(&last_of_section, NULL, section_of(arena, &merge->real.items[i]), &merge->real.items[i]);
    git_config *followers = arena_new(arena, (merge->real.count + 1) * sizeof *followers);
    vector_each (setting, added) {
        const struct git_setting *last = table_get(&last_of_section, NULL, section_of(arena, setting));
        vector_push(arena, &followers[last ? (size_t)(last - merge->real.items) : merge->real.count],
                    *setting);
    }
    const char *written_header = NULL;
    for (size_t i = 0; i < merge->real.count; i++) {
        const struct git_setting *setting = &merge->real.items[i];
        bool is_kept = !is_dropped(merge, setting);
        if (text.data <= setting->header.data)
            copy_up_to(out, &text, setting->header);
        if ((is_kept || followers[i].count) && written_header != setting->header.data) {
            buffer_append(out, setting->header);
            written_header = setting->header.data;
        }
        copy_up_to(out, &text, setting->text);
        buffer_append(out, is_kept ? setting->text : SLICE(""));
        vector_each (follower, &followers[i]) {
            end_line(out);
            git_setting_write(follower, out);
        }
    }
    buffer_append(out, text);
    end_line(out);
    git_config_write(&followers[merge->real.count], out);
}

int settings_merge(const struct gate_place *place, struct slice text, struct buffer *merged) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer real_text = {0};
    struct merge merge = {.place = place, .arena = &arena};
    git_config written = {0};
    size_t file_count = 0;
    struct private_settings *earlier = find_private(place, &file_count);
    int problem = read_real(place, &arena, &real_text, &merge.real);
    if (problem)
        return problem;
    if (!git_config_parse(&arena, text, &written))
        return place_refuse(place, "git could not read what the sandbox wrote");
    if (file_count >= PRIVATE_FILE_LIMIT)
        return place_refuse(place, "the sandbox has its own settings in too many files");

    merge.private = memory_new(sizeof *merge.private);
    merge.private->path = copy_text(&merge.private->arena, place->path);
    note_real(&merge);
    git_config added = choose_additions(&merge, &written);
    edit(&merge, buffer_slice(&real_text), &added, merged);
    free_private(earlier);
    if (merge.private->added.count || merge.private->removed.count)
        list_append(&place->gate->private_settings, &merge.private->link);
    else
        free_private(merge.private);
    table_free(&merge.shown);
    table_free(&merge.written);
    table_free(&merge.written_names);
    table_free(&merge.remotes);
    table_free(&merge.real_remotes);
    table_free(&merge.private_names);
    return buffer_length(merged) > GIT_CONFIG_SIZE_LIMIT ? EFBIG : 0;
}

void settings_finish(struct gate *gate) {
    list_each (link, &gate->private_settings) {
        struct private_settings *private = CONTAINER_OF(link, struct private_settings, link);
        AUTO_BUFFER struct buffer names = {0};
        AUTO_TABLE struct table named = {0};
        vector_each (setting, &private->removed)
            vector_push(&private->arena, &private->added, *setting);
        vector_each (setting, &private->added) {
            const char *name = git_setting_name(&private->arena, setting);
            if (table_add(&named, NULL, slice_of(name), setting))
                buffer_append_format(&names, " %s", name);
        }
        notices_add(&gate->notices, NOTICE_REFUSED, private->path,
                    "changes to these settings ended with the sandbox:%.1000s", buffer_string(&names));
        free_private(private);
    }
}
