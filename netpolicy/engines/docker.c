/* Docker has its runtimes in daemon.json, among the operator's other settings. */
#include "base/file.h"
#include "base/json_writer.h"
#include "base/system.h"
#include "netpolicy/engines/dockerd.h"
#include "netpolicy/engines/engine.h"
#include "netpolicy/engines/original.h"
#include "netpolicy/values/json_edit.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    RELOAD_PATIENCE_MS = 30 * SECONDS,
    RELOAD_POLL_MS = 20,
};

struct docker_plan {
    struct dockerd daemon;
    string_vector names;        /* of the runtimes that come or go */
    struct file_change entries; /* of only those */
    struct file_change emptied; /* as original.h has it, when the first runtime comes or the last one goes */
};

/* For a text that is known to be sound. */
static struct slice top_of(const char *text) {
    struct error ignored;
    return json_edit_top(text, &ignored);
}

static struct slice runtimes_of(const char *text) {
    return json_edit_get(top_of(text), "runtimes");
}

static const char *text_of(struct arena *arena, struct slice string) {
    AUTO_BUFFER struct buffer storage = {0};
    return arena_format(arena, "%.*s", SLICE_ARGS(json_slice_text(string, &storage)));
}

static bool is_ours(struct arena *arena, struct slice entry) {
    return strcmp(path_last_name(arena, text_of(arena, json_edit_get(entry, "path"))), WRAPPER_NAME) == 0;
}

/* Whether an entry, of the file or of the daemon's own list, is just what was asked for. */
static bool is_as_asked(const struct registration *registration, struct slice entry) {
    struct arena *arena = registration->arena;
    string_vector arguments = {0};
    for (struct json_cursor item = {json_edit_get(entry, "runtimeArgs")}; json_cursor_next_item(&item);)
        vector_push(arena, &arguments, text_of(arena, item.value));
    return strcmp(text_of(arena, json_edit_get(entry, "path")), registration->wrapper) == 0 &&
           strcmp(strings_join(arena, &arguments, "\n"),
                  strings_join(arena, &registration->arguments, "\n")) == 0;
}

static const char *write_entry(const struct registration *registration) {
    AUTO_BUFFER struct buffer entry = {0};
    struct json_writer json = {&entry, .is_spaced = true};
    json_begin_object(&json);
    json_write_string(JSON_KEY(&json, "path"), registration->wrapper);
    if (registration->arguments.count)
        json_write_strings(JSON_KEY(&json, "runtimeArgs"), &registration->arguments);
    json_end_object(&json);
    return arena_format(registration->arena, "%s", buffer_string(&entry));
}

/* For a runtime with arguments, Docker writes a shell script and quotes nothing in it. */
static bool check_words(const struct registration *registration, struct error *error) {
    const char *wrapper = registration->wrapper;
    string_vector words =
        strings_concatenate(registration->arena, &(string_vector){&wrapper, 1}, &registration->arguments);
    vector_each (word, &words)
        for (const char *at = *word; registration->arguments.count && *at; at++)
            if (!ascii_is_alphanumeric(*at) && (uint8_t)*at < 0x80 && !strchr("/.-_+@:,=%", *at))
                return fail(error, "Docker would pass '%s' to a shell with no quotes, so it cannot have '%c'",
                            *word, *at);
    return true;
}

static bool check_settings(const char *path, const char *text, const char *name, struct error *error) {
    struct slice top = json_edit_top(text, error);
    if (!top.length)
        return fail_within(error, "%s:%u", path, error->line);
    struct slice runtimes = json_edit_get(top, "runtimes");
    if (runtimes.length && !json_slice_starts(runtimes, '{') && !slice_equals(runtimes, SLICE("null")))
        return fail(error, "%s: `runtimes` must be an object", path);
    if (json_edit_count(top, "runtimes") > 1)
        return fail(error, "%s has `runtimes` twice; join them", path);
    return !name || json_edit_count(runtimes, name) < 2 ||
           fail(error, "%s has the runtime %s twice", path, name);
}

static bool plan_adding(struct registration *registration, struct docker_plan *plan, const char *text,
                        struct error *error) {
    struct arena *arena = registration->arena;
    if (plan->daemon.has_runtime_flag)
        return fail(error,
                    "dockerd was started with --add-runtime, and would not start again with `runtimes` "
                    "in %s too; move those runtimes into that file first",
                    plan->entries.path);
    if (!check_words(registration, error))
        return false;
    vector_push(arena, &plan->names, registration->name);
    if (!json_slice_starts(runtimes_of(text), '{'))
        text = json_edit_put(arena, text, top_of(text), "runtimes", "{}");
    bool is_first = !json_edit_count(runtimes_of(text), NULL);
    if (!is_as_asked(registration, json_edit_get(runtimes_of(text), registration->name)))
        text = json_edit_put(arena, text, runtimes_of(text), registration->name, write_entry(registration));
    plan->entries.after = text;
    if (is_first)
        plan->emptied = (struct file_change){
            plan->entries.path, json_edit_remove(arena, text, runtimes_of(text), registration->name),
            plan->entries.before};
    vector_push(arena, &registration->changes, plan->entries);
    return true;
}

static bool plan_removing(struct registration *registration, struct docker_plan *plan, const char *text,
                          struct error *error) {
    struct arena *arena = registration->arena;
    const char *default_name = text_of(arena, json_edit_get(top_of(text), "default-runtime"));
    for (struct json_cursor entry = {runtimes_of(text)}; json_cursor_next_member(&entry);) {
        const char *name = text_of(arena, entry.key);
        if (registration->name
                ? strcmp(name, registration->name) != 0
                : strcmp(text_of(arena, json_edit_get(entry.value, "path")), registration->wrapper) != 0)
            continue;
        if (strcmp(name, default_name) == 0)
            return fail(error,
                        "%s is the `default-runtime` in %s, so Docker would not start without it; change "
                        "that first",
                        name, plan->entries.path);
        if (slice_equals(slice_of(name), slice_of(plan->daemon.default_runtime)))
            return fail(error,
                        "dockerd was started with --default-runtime=%s, so it would not start again without "
                        "that runtime; "
                        "restart it without the flag first",
                        name);
        vector_push(arena, &plan->names, name);
        plan->entries.after = text = json_edit_remove(arena, text, runtimes_of(text), name);
    }
    struct file_change whole = plan->entries;
    if (plan->names.count && !json_edit_count(runtimes_of(text), NULL)) {
        plan->emptied = (struct file_change){whole.path, text, text};
        original_recall(arena, &plan->emptied);
        whole.after = plan->emptied.after;
    }
    vector_push(arena, &registration->changes, whole);
    return true;
}

static bool plan_docker(struct registration *registration, struct error *error) {
    struct arena *arena = registration->arena;
    struct docker_plan *plan = registration->engines_own = arena_new(arena, sizeof *plan);
    plan->daemon = dockerd_find(arena, registration->is_rootless ? getenv("XDG_RUNTIME_DIR") : "/run");
    const char *path = plan->daemon.settings
                           ? plan->daemon.settings
                           : path_absolute(arena, registration->settings, "docker/daemon.json");
    if (registration->is_rootless && !plan->daemon.pid && access(path, F_OK) < 0 &&
        access("/run/docker.sock", F_OK) == 0)
        return fail(error,
                    "Docker runs as root here, so run this with sudo; for a rootless Docker, start it first");
    if (!file_change_begin(arena, path, 0644, &plan->entries, error))
        return false;
    struct slice content = slice_of(plan->entries.before);
    slice_take_prefix(&content, SLICE("\xef\xbb\xbf"));
    const char *text = slice_trim(content).length ? plan->entries.before : "{}\n";
    if (!check_settings(path, text, registration->name, error))
        return false;
    struct slice entry =
        registration->name ? json_edit_get(runtimes_of(text), registration->name) : SLICE("");
    if (entry.length && !is_ours(arena, entry))
        return fail(error,
                    "the runtime %s in %s is not " WRAPPER_NAME ", and is left alone; choose another --name",
                    registration->name, path);
    return (registration->undoes ? plan_removing : plan_adding)(registration, plan, text, error);
}

static bool is_followed(const struct registration *registration, const struct docker_plan *plan,
                        struct slice runtimes) {
    vector_each (name, &plan->names) {
        struct slice entry = json_edit_get(runtimes, *name);
        if (registration->undoes ? entry.length != 0 : !is_as_asked(registration, entry))
            return false;
    }
    return runtimes.length != 0;
}

/* It waits for the daemon, so that the user's next command finds the runtime. */
static bool reload(const struct registration *registration, const struct docker_plan *plan,
                   struct error *error) {
    const struct dockerd *daemon = &plan->daemon;
    struct slice runtimes = daemon->pid ? dockerd_runtimes(registration->arena, daemon) : SLICE("");
    if (!plan->names.count || is_followed(registration, plan, runtimes))
        return true;
    if (!runtimes.length) {
        printf("Docker does not answer. It reads this when it starts, or at `%s reload docker`.\n",
               registration->is_rootless ? "systemctl --user" : "sudo systemctl");
        return true;
    }
    if (!dockerd_reload(daemon, error))
        return false;
    for (uint64_t deadline = clock_now() + RELOAD_PATIENCE_MS; clock_now() < deadline;
         poll(NULL, 0, RELOAD_POLL_MS)) {
        AUTO_ARENA struct arena reply = {0};
        if (is_followed(registration, plan, dockerd_runtimes(&reply, daemon)))
            return puts("Docker has reloaded its settings.") >= 0;
    }
    return fail(error, "%s is written, but Docker has not taken it; `journalctl %s-u docker` says why",
                plan->entries.path, registration->is_rootless ? "--user " : "");
}

/* Docker 20.10 keeps all its runtimes if a reload finds no `runtimes`, so the original comes back last. */
static bool apply_docker(const struct registration *registration, struct error *error) {
    const struct docker_plan *plan = registration->engines_own;
    bool is_first_or_last = plan->emptied.path;
    if ((is_first_or_last && !registration->undoes &&
         !original_save(registration->arena, &plan->emptied, error)) ||
        !file_change_make(&plan->entries, error))
        return false;
    bool is_reloaded = reload(registration, plan, error);
    if (!is_first_or_last || !registration->undoes)
        return is_reloaded;
    if (!file_change_make(&plan->emptied, error))
        return false;
    original_forget(registration->arena);
    return is_reloaded;
}

const struct engine docker_engine = {"docker", "Docker", "dockerd", plan_docker, apply_docker};
