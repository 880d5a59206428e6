/* Podman reads every file in containers.conf.d, so each runtime has one of its own. It takes no arguments for
 * a runtime there, so those go in a script beside that file. */
#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/engines/engine.h"
#include "netpolicy/values/toml.h"

#include <errno.h>

#define PREFIX "netpolicy-"
#define MARK "# `netpolicy register` wrote this file, and `netpolicy register --undo` deletes it.\n"

static const char *folder_of(const struct registration *registration) {
    return path_absolute(registration->arena, registration->settings, "containers/containers.conf.d");
}

static const char *write_drop_in(struct arena *arena, const char *name, const char *program) {
    struct value *top = value_new(arena, VALUE_MAP, NULL);
    struct value *runtimes =
        value_ensure(arena, value_ensure(arena, top, "engine", VALUE_MAP), "runtimes", VALUE_MAP);
    value_add(arena, value_ensure(arena, runtimes, name, VALUE_LIST), NULL,
              value_new(arena, VALUE_TEXT, program));
    AUTO_BUFFER struct buffer text = {0};
    value_write_toml(top, &text);
    return arena_format(arena, MARK "%s", strstr(buffer_string(&text), "[engine.runtimes]"));
}

static const char *write_script(const struct registration *registration) {
    AUTO_BUFFER struct buffer words = {0};
    buffer_append_shell_word(&words, slice_of(registration->wrapper));
    vector_each (argument, &registration->arguments) {
        buffer_append_byte(&words, ' ');
        buffer_append_shell_word(&words, slice_of(*argument));
    }
    return arena_format(registration->arena, "#!/bin/sh\n" MARK "exec %s \"$@\"\n", buffer_string(&words));
}

static bool begin(const struct registration *registration, const char *name, const char *ending, mode_t mode,
                  struct file_change *change, struct error *error) {
    struct arena *arena = registration->arena;
    const char *path = arena_format(arena, "%s/" PREFIX "%s%s", folder_of(registration), name, ending);
    if (!file_change_begin(arena, path, mode, change, error))
        return false;
    change->after = NULL;
    return true;
}

static bool has(const struct file_change *file, const char *text) {
    return file->before && strstr(file->before, text);
}

struct default_runtime {
    const char *name;
    const char *path; /* of the last file that sets it */
};

static bool read_default(struct arena *arena, const char *path, struct default_runtime *found,
                         struct error *error) {
    struct file_change file;
    if (!file_change_begin(arena, path, 0, &file, error))
        return false;
    const struct value *top = value_read_toml(arena, slice_of(file.before), error);
    if (!top)
        return fail_within(error, "%s:%u", path, error->line);
    const char *name = value_get_text(value_get(top, "engine"), "runtime");
    if (name)
        *found = (struct default_runtime){name, path};
    return true;
}

static bool list_drop_ins(struct arena *arena, const char *folder, entry_vector *entries,
                          struct error *error) {
    if (!folder_read_path(arena, folder, entries) && errno != ENOENT)
        return fail(error, "cannot read %s: %m", folder);
    entries_sort(entries);
    return true;
}

/* No command of Podman's works without its default runtime. The files are read in its own order. */
static bool check_not_default(const struct registration *registration, const char *name, const char *script,
                              struct error *error) {
    struct arena *arena = registration->arena;
    const char *tops[] = {"/usr/share", "/etc", registration->settings};
    struct default_runtime found = {""};
    for (size_t i = 0; i < COUNT_OF(tops); i++) {
        const char *path = path_absolute(arena, tops[i], "containers/containers.conf");
        const char *folder = arena_format(arena, "%s.d", path);
        entry_vector entries = {0};
        if (!read_default(arena, path, &found, error) || !list_drop_ins(arena, folder, &entries, error))
            return false;
        vector_each (entry, &entries)
            if (slice_ends_with(slice_of(entry->name), SLICE(".conf")) &&
                !read_default(arena, path_absolute(arena, folder, entry->name), &found, error))
                return false;
    }
    return (strcmp(found.name, name) != 0 && strcmp(found.name, script) != 0) ||
           fail(error, "%s is the `runtime` in %s, so Podman would not start without it; change that first",
                name, found.path);
}

/* The drop-in never names a script that is not there. */
static bool plan_name(struct registration *registration, const char *name, struct error *error) {
    struct arena *arena = registration->arena;
    struct file_change drop_in;
    struct file_change script;
    if (!begin(registration, name, ".conf", 0644, &drop_in, error) ||
        !begin(registration, name, ".sh", 0755, &script, error))
        return false;
    if (!registration->name && !has(&drop_in, registration->wrapper) && !has(&script, registration->wrapper))
        return true;
    if (registration->undoes && drop_in.before && !check_not_default(registration, name, script.path, error))
        return false;
    if (!registration->undoes) {
        script.after = registration->arguments.count ? write_script(registration) : NULL;
        drop_in.after = write_drop_in(arena, name, script.after ? script.path : registration->wrapper);
    }
    const struct file_change *order[] = {script.after ? &script : &drop_in,
                                         script.after ? &drop_in : &script};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        if (order[i]->before && !has(order[i], "`netpolicy register` wrote"))
            return fail(error,
                        "`netpolicy register` did not write %s, and leaves it alone; choose another --name",
                        order[i]->path);
        vector_push(arena, &registration->changes, *order[i]);
    }
    return true;
}

static bool plan_podman(struct registration *registration, struct error *error) {
    if (registration->name)
        return plan_name(registration, registration->name, error);
    struct arena *arena = registration->arena;
    entry_vector entries = {0};
    if (!list_drop_ins(arena, folder_of(registration), &entries, error))
        return false;
    vector_each (entry, &entries) {
        struct slice name = slice_of(entry->name);
        if (slice_take_prefix(&name, SLICE(PREFIX)) && slice_ends_with(name, SLICE(".conf")) &&
            !plan_name(registration, arena_copy(arena, name.data, name.length - strlen(".conf")), error))
            return false;
    }
    return true;
}

static bool apply_podman(const struct registration *registration, struct error *error) {
    vector_each (change, &registration->changes)
        if (!file_change_make(change, error))
            return false;
    return true;
}

const struct engine podman_engine = {"podman", "Podman", "podman", plan_podman, apply_podman};
