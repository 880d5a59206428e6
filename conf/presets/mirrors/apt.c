#include "conf/presets/mirrors/apt.h"

#include "conf/presets/mirrors/tool_settings.h"

#include <errno.h>
#include <glob.h>

/* Nothing can be installed into a read-only /usr, but lists and packages can be fetched. Look-ups of SRV
 * records are turned off, since they would be reported as refusals. */
static const char inside_settings[] = "Dir::State \"/run\";\n"
                                      "Dir::State::lists \"apt-lists\";\n"
                                      "Dir::State::status \"/dev/null\";\n"
                                      "Dir::Cache \"/run\";\n"
                                      "Dir::Cache::archives \"apt-archives\";\n"
                                      "Dir::Etc::preferencesparts \"/dev/null\";\n"
                                      "Acquire::EnableSrvRecords \"false\";\n";

static bool copy_sources(struct loader *loader, const char *path, const char *inside, string_vector *found);

static bool copy_word(struct loader *loader, struct slice word, struct buffer *copy, string_vector *found) {
    const char *url = mirror_url(loader, word);
    if (slice_equals(word, SLICE("./"))) /* the same flat repository, with no dot segment in its URLs */
        word = SLICE("/");
    buffer_append(copy, url ? slice_of(url) : word);
    if (url)
        vector_push(loader->arena, found, url);
    if (!slice_take_prefix_any_case(&word, SLICE("mirror+file:")))
        return true;
    while (word.length > 1 && word.data[1] == '/')
        word = slice_skip(word, 1);
    const char *list = arena_copy(&loader->scratch, word.data, word.length);
    return copy_sources(loader, list, list, found);
}

static bool is_disabled(struct slice paragraph) {
    while (paragraph.length) {
        struct slice line = slice_take_until(&paragraph, '\n');
        if (slice_take_prefix_any_case(&line, SLICE("Enabled:")))
            return slice_equals_any_case(slice_trim(line), SLICE("no")) ||
                   slice_equals_any_case(slice_trim(line), SLICE("false"));
    }
    return false;
}

static struct slice take_paragraph(struct slice *text) {
    struct slice all = *text;
    while (slice_trim(slice_take_until(text, '\n')).length)
        continue;
    return slice_first(all, all.length - text->length);
}

/* Drops comments, since people comment out old sources with their passwords still in them. */
static bool copy_paragraph(struct loader *loader, struct slice paragraph, struct buffer *copy,
                           string_vector *found) {
    while (paragraph.length) {
        struct slice whole = slice_take_until(&paragraph, '\n');
        struct slice line = slice_take_until(&(struct slice){whole.data, whole.length}, '#');
        if (line.length < whole.length && !slice_trim(line).length)
            continue;
        const char *end = line.data;
        for (struct slice word; (word = slice_take_word(&line, " \t\r")).length;
             end = word.data + word.length) {
            buffer_append(copy, (struct slice){end, (size_t)(word.data - end)});
            if (!copy_word(loader, word, copy, found))
                return false;
        }
        buffer_append_byte(copy, '\n');
    }
    return true;
}

static bool copy_sources(struct loader *loader, const char *path, const char *inside, string_vector *found) {
    if (table_get(&loader->seen, &loader->profile->files, slice_of(path)))
        return true;
    table_put(&loader->seen, &loader->profile->files, slice_of(path), loader);
    AUTO_BUFFER struct buffer copy = {0};
    struct slice text;
    if (!mirror_read_settings(loader, path, &text))
        return false;
    while (text.length) {
        struct slice paragraph = take_paragraph(&text);
        if (!is_disabled(paragraph) && !copy_paragraph(loader, paragraph, &copy, found))
            return false;
    }
    mirror_make_file(loader, inside, buffer_slice(&copy));
    return true;
}

bool apt_find_mirrors(struct loader *loader, const void *unused, string_vector *found) {
    static const char *const question[] = {
        "apt-config", "shell", "L", "Dir::Etc::sourcelist/f", "D", "Dir::Etc::sourceparts/d", NULL};
    struct slice answer;
    if (!mirror_ask_tool(loader, question, &answer))
        return loader->profile->may_lack_mirrors && errno == ENOENT; /* the host need not have apt */
    const char *paths[2];
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        slice_take_until(&answer, '\'');
        struct slice path = slice_take_until(&answer, '\'');
        paths[i] = arena_copy(&loader->scratch, path.data, path.length);
    }
    mirror_make_file(loader, "/etc/apt/apt.conf.d/sandbox", slice_of(inside_settings));
    mirror_make_file(loader, "/etc/apt/sources.list.d/sandbox.list", SLICE(""));
    vector_push(loader->arena, &loader->policy->tool_settings_paths,
                arena_format(loader->arena, "%s", paths[1]));

    glob_t parts = {0};
    glob(arena_format(&loader->scratch, "%s*.{list,sources}", paths[1]), GLOB_BRACE, NULL, &parts);
    bool is_copied = copy_sources(loader, paths[0], "/etc/apt/sources.list", found);
    for (size_t i = 0; i < parts.gl_pathc && is_copied; i++)
        is_copied = copy_sources(
            loader, parts.gl_pathv[i],
            arena_format(&loader->scratch, "/etc/apt/sources.list.d%s", strrchr(parts.gl_pathv[i], '/')),
            found);
    globfree(&parts);
    return is_copied;
}
