#include "netpolicy/ssh/client_settings.h"

#include "base/capture.h"
#include "base/file.h"
#include "base/system.h"
#include "base/table.h"
#include "conf/model/locations.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    TOOL_PATIENCE_MS = 30 * SECONDS,
    OUTPUT_LIMIT = 1024 * 1024,
};

const char *ssh_path(struct arena *arena, const char *base, const char *path) {
    const char *home = strncmp(path, "~/", 2) == 0 ? location_home(arena) : NULL;
    return home ? path_absolute(arena, home, path + 2) : path_absolute(arena, base, path);
}

bool ssh_run_tool(struct arena *arena, const char *const *arguments, struct slice *output, int *status,
                  struct error *error) {
    AUTO_BUFFER struct buffer printed = {0};
    AUTO_BUFFER struct buffer said = {0};
    AUTO_CLOSE int errors = memfd_create("errors", MFD_CLOEXEC);
    const char *program = program_find(arena, arguments[0], location_trusted_path(arena));
    string_vector words = {0};
    for (const char *const *word = arguments; *word; word++)
        vector_push(arena, &words, word == arguments ? program : *word);
    vector_push(arena, &words, NULL);
    struct capture capture = {.status = -1};
    struct capture_setup setup = {
        .folder = "/", .environment = environ, .input = -1, .output = -1, .errors = errors};
    bool has_succeeded = (program || fail(error, "%s is not installed", arguments[0])) &&
                         capture_start_with(&capture, words.items, &setup, error) &&
                         capture_finish(&capture, TOOL_PATIENCE_MS, OUTPUT_LIMIT, &printed, error);
    if (status)
        *status = capture.status;
    if (!has_succeeded && descriptor_read_whole(errors, &said) && buffer_length(&said))
        error_set(error, "%s: %.*s", arguments[0], SLICE_ARGS(slice_trim(buffer_slice(&said))));
    *output = slice_of(arena_format(arena, "%s", buffer_string(&printed)));
    return has_succeeded;
}

string_vector ssh_settings_all(struct arena *arena, const struct ssh_settings *settings, const char *name) {
    string_vector values = {0};
    for (struct slice rest = settings->listing; rest.length;) {
        struct slice line = slice_take_until(&rest, '\n');
        if (slice_equals(slice_take_until(&line, ' '), slice_of(name)))
            vector_push(arena, &values, arena_copy(arena, line.data, line.length));
    }
    return values;
}

const char *ssh_settings_get(struct arena *arena, const struct ssh_settings *settings, const char *name) {
    string_vector values = ssh_settings_all(arena, settings, name);
    return values.count ? values.items[0] : NULL;
}

/* The tunnel and the login both need the answer and must agree on it, and `Match exec` should run once. */
static bool list_settings(const char *target, const char *const *arguments, struct slice *listing,
                          struct error *error) {
    static struct arena kept;
    static struct table listings;
    const char *known = table_get(&listings, NULL, slice_of(target));
    *listing = slice_of(known);
    if (known)
        return true;
    if (!ssh_run_tool(&kept, arguments, listing, NULL, error))
        return false;
    table_put(&listings, NULL, slice_of(target), (void *)listing->data);
    return true;
}

bool ssh_settings_read(struct arena *arena, const char *target, struct ssh_settings *settings,
                       struct error *error) {
    *settings = (struct ssh_settings){.origin.scheme = SCHEME_TCP};
    const struct ssh_target *given = &settings->given;
    const char *problem = ssh_target_parse(arena, target, &settings->given);
    if (problem)
        return fail(error, "%s", problem);
    const char *arguments[8] = {"ssh", "-G"};
    size_t count = 2;
    if (given->user)
        arguments[count++] = arena_format(arena, "-l%s", given->user);
    if (given->port)
        arguments[count++] = arena_format(arena, "-p%u", given->port);
    arguments[count++] = "--";
    arguments[count] = given->name;
    if (!list_settings(target, arguments, &settings->listing, error))
        return false;
    const char *name = ssh_settings_get(arena, settings, "hostname");
    if ((problem = host_parse(slice_of(name), &settings->origin.host)))
        return fail(error, "cannot use its HostName '%s': %s", name ? name : "", problem);
    return port_parse(slice_of(ssh_settings_get(arena, settings, "port")), &settings->origin.port) ||
           fail(error, "`ssh -G` names no port for it");
}

const char *ssh_settings_url(struct arena *arena, const struct ssh_settings *settings) {
    AUTO_BUFFER struct buffer url = {0};
    origin_append(&settings->origin, &url);
    return arena_format(arena, "%s", buffer_string(&url));
}

const char *ssh_settings_agent(struct arena *arena, const struct ssh_settings *settings) {
    const char *path = ssh_settings_get(arena, settings, "identityagent");
    if (!path || strcmp(path, "SSH_AUTH_SOCK") == 0)
        path = getenv("SSH_AUTH_SOCK");
    else if (path[0] == '$')
        path = getenv(path + 1);
    return path && path[0] && strcmp(path, "none") != 0 ? ssh_path(arena, NULL, path) : NULL;
}
