#include "netpolicy/tools/python.h"

#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/tools/installations.h"
#include "netpolicy/tools/private_files.h"

#include <fcntl.h>
#include <fnmatch.h>

#define PATH_FILES "/etc/python-user-packages"

enum {
    SMALL_FILE_LIMIT = 4096,
    ACTIVATION_SIZE_LIMIT = 64 * 1024,
    LINE_LIMIT = 256,
};

bool python_add_bare(struct toolbox *box, const struct trace *interpreter) {
    const char *root = path_parent(box->arena, path_parent(box->arena, interpreter->end));
    if (!toolbox_has(box, interpreter->end)) {
        const char *name = path_below(root, interpreter->end);
        if (fnmatch("/bin/python*", name, 0) != 0 || toolbox_is_shared(box, root) ||
            toolbox_distrusts(box, root) || !toolbox_match(box, root, "lib/python[23]*/os.py").count)
            return false;
        string_vector packages = toolbox_match(box, root, "lib/python*/site-packages lib/node_modules");
        string_vector unwanted = {0};
        vector_each (folder, &packages)
            if (!toolbox_has(box, *folder))
                vector_push(box->arena, &unwanted, *folder);
        toolbox_add_matches(box, root, "bin/python* lib include");
        toolbox_add_root(box, root);
        private_files_hide_at_top(box, path_absolute(box->arena, root, "lib"));
        vector_each (folder, &unwanted)
            toolbox_hide(box, *folder);
    }
    toolbox_add_links(box, interpreter);
    return true;
}

static struct slice find_setting(struct slice text, struct slice name) {
    while (text.length) {
        struct slice line = slice_take_until(&text, '\n');
        if (slice_equals(slice_trim(slice_take_until(&line, '=')), name))
            return slice_trim(line);
    }
    return SLICE("");
}

void python_add_base(struct toolbox *box, const char *environment) {
    AUTO_BUFFER struct buffer settings = {0};
    if (!folder_read_file(AT_FDCWD, path_absolute(box->arena, environment, "pyvenv.cfg"), SMALL_FILE_LIMIT,
                          &settings))
        return;
    struct trace linked = trace_path(box->arena, path_absolute(box->arena, environment, "bin/python"));
    /* An environment with a copy of the interpreter finds its library through `home`. */
    struct slice home = find_setting(buffer_slice(&settings), SLICE("home"));
    struct trace named = trace_path(box->arena, arena_format(box->arena, "/%.*s/python3", SLICE_ARGS(home)));
    if (slice_equals_any_case(find_setting(buffer_slice(&settings), SLICE("include-system-site-packages")),
                              SLICE("true")) &&
        !toolbox_distrusts(box, environment))
        installation_add(box, named.end);
    python_add_bare(box, &linked);
    python_add_bare(box, &named);
}

/* The variables that venv, virtualenv and uv export. */
static bool is_exported_by_all(struct slice name) {
    return slice_ends_with(name, SLICE("PATH")) || slice_ends_with(name, SLICE("_LIBRARY")) ||
           slice_equals(name, SLICE("PS1")) || slice_equals(name, SLICE("PYTHONHOME")) ||
           slice_take_prefix(&name, SLICE("VIRTUAL_ENV")) || slice_take_prefix(&name, SLICE("_OLD_"));
}

/* A command that is commented out counts too. */
static bool exports_own_variable(struct slice command) {
    bool is_exporting = false;
    bool is_first = false;
    for (struct slice word; (word = slice_take_word(&command, " \t\r#")).length;) {
        bool is_assigned = slice_has(word, '=');
        struct slice name = slice_take_until(&word, '=');
        bool is_name = slice_is_word(name, "_") &&
                       (is_assigned || (is_first && name.data[0] != ascii_lower(name.data[0])));
        if (is_exporting && is_name && !is_exported_by_all(name))
            return true;
        is_first = slice_equals(name, SLICE("export")) || slice_equals(name, SLICE("setenv")) ||
                   slice_equals(name, SLICE("-gx")) || slice_equals(name, SLICE("-x"));
        is_exporting |= is_first;
    }
    return false;
}

void python_hide_own_activation(struct toolbox *box, const char *environment) {
    string_vector scripts =
        toolbox_match(box, environment, "bin/activate bin/activate.[cf]*sh bin/p[ro]*activate");
    vector_each (script, &scripts) {
        AUTO_BUFFER struct buffer text = {0};
        bool is_private = !folder_read_file(AT_FDCWD, *script, ACTIVATION_SIZE_LIMIT, &text);
        for (struct slice rest = buffer_slice(&text); rest.length && !is_private;)
            is_private = exports_own_variable(slice_take_word(&rest, "\n;&"));
        if (is_private)
            private_file_hide(box, *script);
    }
}

/* The lines that pip, uv and installer write, in their several versions. */
static bool is_generated(struct slice line) {
    static const char *const fixed[] = {
        "",
        "# -*- coding: utf-8 -*-",
        "import re",
        "import sys",
        "if __name__ == '__main__':",
        "sys.argv[0] = re.sub(r'(-script\\.pyw|\\.exe)?$', '', sys.argv[0])",
        "sys.argv[0] = re.sub(r'(-script\\.pyw?|\\.exe)?$', '', sys.argv[0])",
        "sys.argv[0] = sys.argv[0].removesuffix('.exe')",
        "if sys.argv[0].endswith('.exe'):",
        "if sys.argv[0].endswith('-script.pyw'):",
        "elif sys.argv[0].endswith('.exe'):",
        "sys.argv[0] = sys.argv[0][:-4]",
        "sys.argv[0] = sys.argv[0][:-11]",
    };
    char text[LINE_LIMIT];
    if (!slice_to_string(line, text, sizeof text))
        return false;
    for (char *quote = text; (quote = strchr(quote, '"'));)
        *quote = '\'';
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        if (strcmp(text, fixed[i]) == 0)
            return true;
    return (slice_take_prefix(&line, SLICE("from ")) && slice_is_word(line, "._ ")) ||
           (slice_take_prefix(&line, SLICE("sys.exit(")) && slice_is_word(line, "._()"));
}

bool python_is_entry_point(const char *script) {
    AUTO_BUFFER struct buffer text = {0};
    if (!folder_read_file(AT_FDCWD, script, SMALL_FILE_LIMIT, &text) ||
        !strstr(buffer_string(&text), "sys.exit("))
        return false;
    struct slice rest = buffer_slice(&text);
    slice_take_until(&rest, '\n');
    while (rest.length)
        if (!is_generated(slice_trim(slice_take_until(&rest, '\n'))))
            return false;
    return true;
}

/* PYTHONUSERBASE would do, but then `pip install --user` in the sandbox would have nowhere to write. */
void python_add_user_packages(struct toolbox *box, const char *folder) {
    const char *base = path_parent(box->arena, folder);
    if (!toolbox_is_new(box, PATH_FILES, base))
        return;
    string_vector found = toolbox_match(box, base, "lib/python3*/site-packages");
    vector_each (packages, &found) {
        if (toolbox_has(box, *packages) || strpbrk(*packages, "'\\\r\n"))
            continue;
        toolbox_add(box, *packages);
        private_files_hide_near(box, *packages);
        const char *name = arena_format(box->arena, "host-%zu.pth", box->tools->mounts->home_links.count);
        const char *file = path_absolute(box->arena, PATH_FILES, name);
        generated_files_add(
            box->arena, box->tools->files, file,
            slice_of(arena_format(box->arena, "import site; site.addsitedir('%s')\n", *packages)));
        toolbox_add_home_link(box, arena_format(box->arena, ".local%s/%s", path_below(base, *packages), name),
                              file);
    }
}
