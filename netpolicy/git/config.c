#include "netpolicy/git/config.h"

#include "base/folder.h"
#include "netpolicy/host/names.h"

static char take(struct slice *text) {
    char byte = '\n';
    if (!slice_take_prefix(text, SLICE("\r\n")) && text->length) {
        byte = text->data[0];
        *text = slice_skip(*text, 1);
    }
    return byte;
}

static void skip_blanks(struct slice *text) {
    while (slice_take_prefix(text, SLICE(" ")) || slice_take_prefix(text, SLICE("\t")))
        continue;
}

static char *take_name(struct arena *arena, struct slice *text, const char *punctuation) {
    size_t length = 0;
    while (length < text->length && slice_is_word((struct slice){text->data + length, 1}, punctuation))
        length++;
    char *name = arena_copy(arena, text->data, length);
    for (size_t i = 0; i < length; i++)
        name[i] = ascii_lower(name[i]);
    *text = slice_skip(*text, length);
    return name;
}

static bool take_section(struct arena *arena, struct slice *text, struct git_setting *setting) {
    char *name = take_name(arena, text, "-.");
    setting->section = strsep(&name, ".");
    setting->subsection = name;
    skip_blanks(text);
    if (!name && slice_take_prefix(text, SLICE("\""))) {
        AUTO_BUFFER struct buffer subsection = {0};
        for (char byte = 0; (byte = take(text)) != '"'; buffer_append_byte(&subsection, byte))
            if ((byte = (char)(byte == '\\' ? take(text) : byte)) == '\n')
                return false;
        setting->subsection = arena_format(arena, "%s", buffer_string(&subsection));
    }
    return take(text) == ']' && setting->section[0];
}

static bool take_escape(struct slice *text, struct buffer *value) {
    static const char letters[] = {'n', 't', 'b', '\\', '"'};
    char byte = take(text);
    const char *letter = memchr(letters, byte, sizeof letters);
    if (letter)
        buffer_append_byte(value, "\n\t\b\\\""[letter - letters]);
    return letter || byte == '\n';
}

static const char *take_value(struct arena *arena, struct slice *text) {
    AUTO_BUFFER struct buffer value = {.is_secret = true};
    size_t length = 0; /* without blanks at the end */
    bool is_quoted = false;
    skip_blanks(text);
    for (char byte = 0; (byte = take(text)) != '\n';) {
        if (!is_quoted && (byte == '#' || byte == ';')) {
            slice_take_until(text, '\n');
            break;
        }
        if (byte == '"')
            is_quoted = !is_quoted;
        else if (byte != '\\')
            buffer_append_byte(&value, byte);
        else if (!take_escape(text, &value))
            return NULL;
        if (is_quoted || (byte != ' ' && byte != '\t'))
            length = buffer_length(&value);
    }
    return is_quoted ? NULL : arena_copy(arena, buffer_slice(&value).data, length);
}

static bool take_setting(struct arena *arena, struct slice *text, struct git_setting *setting) {
    setting->key = take_name(arena, text, "-");
    skip_blanks(text);
    char next = take(text);
    setting->value = next == '=' ? take_value(arena, text) : NULL;
    return setting->section && setting->key[0] >= 'a' && (setting->value || next == '\n');
}

bool git_config_parse(struct arena *arena, struct slice text, git_config *config) {
    struct git_setting setting = {0};
    slice_take_prefix(&text, SLICE("\xef\xbb\xbf"));
    while (text.length) {
        const char *line = text.data;
        skip_blanks(&text);
        if (!text.length || text.data[0] == '\n' || text.data[0] == '\r') {
            take(&text);
        } else if (text.data[0] == '#' || text.data[0] == ';') {
            slice_take_until(&text, '\n');
        } else if (slice_take_prefix(&text, SLICE("["))) {
            if (!take_section(arena, &text, &setting))
                return false;
            slice_take_prefix(&text, SLICE("\n"));
            setting.header = (struct slice){line, (size_t)(text.data - line)};
        } else if (take_setting(arena, &text, &setting)) {
            setting.text = (struct slice){line, (size_t)(text.data - line)};
            vector_push(arena, config, setting);
        } else {
            return false;
        }
    }
    return true;
}

git_config git_config_read(struct arena *arena, int folder, const char *name) {
    AUTO_BUFFER struct buffer text = {.is_secret = true};
    git_config config = {0};
    if (folder_read_file(folder, name, GIT_CONFIG_SIZE_LIMIT, &text))
        git_config_parse(arena, buffer_slice(&text), &config);
    return config;
}

static void write_text(const char *text, bool is_quoted, struct buffer *out) {
    buffer_append(out, is_quoted ? SLICE("\"") : SLICE(""));
    for (; *text; text++) {
        if (strchr("\n\"\\", *text))
            buffer_append_byte(out, '\\');
        buffer_append_byte(out, (char)(*text == '\n' ? 'n' : *text));
    }
    buffer_append(out, is_quoted ? SLICE("\"") : SLICE(""));
}

void git_setting_write(const struct git_setting *setting, struct buffer *out) {
    buffer_append_format(out, "\t%s%s", setting->key, setting->value ? " = " : "");
    if (setting->value)
        write_text(setting->value, strpbrk(setting->value, " \t\r\v\f#;") != NULL, out);
    buffer_append_byte(out, '\n');
}

void git_config_write(const git_config *config, struct buffer *out) {
    vector_each (setting, config) {
        if (setting == config->items || setting[-1].section != setting->section) {
            buffer_append_format(out, "[%s%s", setting->section, setting->subsection ? " " : "");
            if (setting->subsection)
                write_text(setting->subsection, true, out);
            buffer_append(out, SLICE("]\n"));
        }
        git_setting_write(setting, out);
    }
}

bool git_setting_is(const struct git_setting *setting, const char *name) {
    struct slice rest = slice_of(name);
    return slice_equals(slice_take_until(&rest, '.'), slice_of(setting->section)) &&
           slice_take_prefix(&rest, SLICE("*.")) == (setting->subsection != NULL) &&
           slice_equals(rest, slice_of(setting->key));
}

const char *git_config_get(const git_config *config, const char *name) {
    const char *value = NULL;
    vector_each (setting, config)
        value = git_setting_is(setting, name) ? setting->value : value;
    return value;
}

const char *git_setting_name(struct arena *arena, const struct git_setting *setting) {
    return setting->subsection
               ? arena_format(arena, "%s.%s.%s", setting->section, setting->subsection, setting->key)
               : arena_format(arena, "%s.%s", setting->section, setting->key);
}

bool git_setting_is_true(const struct git_setting *setting) {
    static const char *const falsehoods[] = {"false", "no", "off", "0", "", NULL};
    return !setting->value || !name_is_listed(falsehoods, setting->value);
}

/* Removes the user and password from an address. Over HTTP a token often stands in the user's place, so a
 * user alone is removed too. With other schemes a user alone is no secret. */
static const char *without_user(struct arena *arena, const char *text, bool may_lack_scheme) {
    const char *scheme_end = text ? strstr(text, "://") : NULL;
    const char *host = scheme_end ? scheme_end + strlen("://") : may_lack_scheme ? text : NULL;
    const char *at = host ? memrchr(host, '@', strcspn(host, "/ ")) : NULL;
    bool is_http = scheme_end && strcasestr(text, "http") && strcasestr(text, "http") < scheme_end;
    return at && (is_http || memchr(host, ':', (size_t)(at - host)))
               ? arena_format(arena, "%.*s%s", (int)(host - text), text, at + 1)
               : text;
}

bool git_setting_drop_credentials(struct arena *arena, struct git_setting *setting) {
    setting->subsection = without_user(arena, setting->subsection, false);
    setting->value = without_user(arena, setting->value, strcmp(setting->key, "proxy") == 0);
    return strcmp(setting->section, "credential") != 0 && strcmp(setting->key, "extraheader") != 0 &&
           !strstr(setting->key, "pass") && !strstr(setting->key, "token");
}

git_config git_config_without_credentials(struct arena *arena, const git_config *config) {
    git_config kept = {0};
    vector_each (setting, config) {
        struct git_setting shown = *setting;
        if (git_setting_drop_credentials(arena, &shown))
            vector_push(arena, &kept, shown);
    }
    return kept;
}

bool git_config_has_credentials(struct arena *arena, const git_config *config) {
    AUTO_BUFFER struct buffer before = {.is_secret = true};
    AUTO_BUFFER struct buffer after = {0};
    git_config cleaned = git_config_without_credentials(arena, config);
    git_config_write(config, &before);
    git_config_write(&cleaned, &after);
    return buffer_length(&before) != buffer_length(&after);
}
