#include "netpolicy/tools/managers.h"

#include "base/file.h"
#include "netpolicy/rootfs/programs.h"

#include <stdlib.h>

#define MISE_SETTINGS "/etc/mise/config.toml"

enum {
    SETTINGS_SIZE_LIMIT = 1024 * 1024
};

static void tell(struct toolbox *box, const char *name, const char *value) {
    vector_push(box->arena, &box->tools->variables, arena_format(box->arena, "%s=%s", name, value));
}

static void add_default_versions(struct toolbox *box) {
    if (!box->home || !toolbox_match(box, box->home, ".tool-versions").count)
        return;
    struct trace trace = trace_path(box->arena, path_absolute(box->arena, box->home, ".tool-versions"));
    struct stat status;
    if (toolbox_distrusts_links(box, &trace) || stat(trace.end, &status) < 0 || !S_ISREG(status.st_mode))
        return;
    toolbox_add(box, trace.end);
    toolbox_add_home_link(box, ".tool-versions", trace.end);
}

void managers_tell_pyenv(struct toolbox *box, const char *root) {
    string_vector found = toolbox_match(box, root, "libexec/*env-exec");
    vector_each (program, &found) {
        struct slice file = slice_of(strrchr(*program, '/') + 1);
        char *name = arena_format(box->arena, "%.*s_ROOT", (int)(file.length - strlen("-exec")), file.data);
        ascii_make_upper(name, strlen(name));
        if (slice_is_word(slice_of(name), "_"))
            tell(box, name, root);
    }
}

void managers_tell_asdf(struct toolbox *box, const char *root) {
    if (toolbox_match(box, root, "installs").count)
        tell(box, "ASDF_DATA_DIR", root);
    add_default_versions(box);
}

/* The other tables may have tokens, as may a tool's options, so only plain versions are taken. */
static void add_mise_versions(struct toolbox *box) {
    const char *settings = getenv("XDG_CONFIG_HOME");
    if (!settings || settings[0] != '/')
        settings = path_absolute(box->arena, box->home ? box->home : "/", ".config");
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer kept = {0};
    struct error unheeded; /* mise then says that no version is set */
    if (!file_read_optional_text(path_absolute(box->arena, settings, "mise/config.toml"), SETTINGS_SIZE_LIMIT,
                                 &text, &unheeded))
        return;
    bool is_in_tools = false;
    buffer_append(&kept, SLICE("[tools]\n"));
    for (struct slice rest = buffer_slice(&text); rest.length;) {
        struct slice whole = slice_take_until(&rest, '\n');
        struct slice line = slice_trim(slice_take_until(&whole, '#'));
        if (line.length && line.data[0] == '[')
            is_in_tools = slice_equals(line, SLICE("[tools]"));
        else if (is_in_tools && slice_has(line, '=') && slice_is_word(line, " \t=\"'.,:@/_-+[]") &&
                 slice_has(line, '[') == slice_has(line, ']') && !memmem(line.data, line.length, "://", 3))
            buffer_append_format(&kept, "%.*s\n", SLICE_ARGS(line));
    }
    generated_files_add(box->arena, box->tools->files, MISE_SETTINGS, buffer_slice(&kept));
}

void managers_tell_mise(struct toolbox *box, const char *root) {
    tell(box, "MISE_DATA_DIR", root);
    tell(box, "MISE_TRUSTED_CONFIG_PATHS", "/"); /* what a project's settings run stays in the sandbox */
    add_mise_versions(box);
    add_default_versions(box);
}

void managers_tell_volta(struct toolbox *box, const char *root) {
    tell(box, "VOLTA_HOME", root);
}

void managers_add_rustup(struct toolbox *box) {
    const char *home = program_rustup_home(box->arena);
    if (!home || !toolbox_is_new(box, MISE_SETTINGS, home))
        return;
    struct trace trace = trace_path(box->arena, home);
    if (toolbox_distrusts_links(box, &trace))
        return;
    toolbox_add_links(box, &trace);
    toolbox_add_matches(box, trace.end, "toolchains settings.toml");
    toolbox_add_root(box, trace.end);
}
