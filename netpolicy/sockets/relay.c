/* The launcher's side of the relay. */
#include "netpolicy/sockets/relay.h"

#include "base/file.h"
#include "base/process.h"
#include "conf/model/locations.h"
#include "netpolicy/host/trace.h"
#include "netpolicy/mounts/places.h"
#include "netpolicy/sockets/services.h"

#include <stdlib.h>

enum {
    SOCKET_LIMIT = 64
};

static bool may_be_changed(const char *link, const struct mounts *mounts) {
    vector_each (mount, &mounts->user)
        if (mount->kind == MOUNT_WRITABLE && path_below(mount->source, link))
            return true;
    return location_project() && path_below(location_project(), link);
}

static bool check_source(struct arena *arena, const char *given, const char *source,
                         const struct mounts *mounts, const guarded_path_vector *guarded,
                         struct error *error) {
    struct stat status;
    struct stat other;
    if (!source || stat(source, &status) < 0)
        return fail(error, "%m; is its server running?");
    if (!S_ISSOCK(status.st_mode))
        return fail(error, S_ISDIR(status.st_mode)
                               ? "it is a folder; name the socket in it, which `ls -A` shows"
                               : "it is no socket");
    vector_each (own, guarded)
        if (stat(own->path, &other) == 0 && file_is_same(&status, &other))
            return fail(error, "it is %s of the proxy, which can change its rules; use --proxy SOCKET",
                        own->what);
    struct trace trace = trace_path(arena, given);
    vector_each (link, &trace.links)
        if (may_be_changed(*link, mounts))
            return fail(error,
                        "the link %s, which a sandbox or a commit can change, leads to %s; if you mean that, "
                        "name it directly",
                        *link, source);
    return services_check_name(source, error) && services_check_file(source, error);
}

static bool check_place(const char *place, const struct mounts *mounts, const socket_file_vector *files,
                        struct error *error) {
    if (!place || strcmp(place, "/") == 0 || path_below(IMAGE_OWN_FILES, place))
        return fail(error, "the place inside may not be /, be in " IMAGE_OWN_FILES " or have a .. in it");
    vector_each (mount, &mounts->planned)
        if (path_below(mount->target, place))
            return fail(error, "its place inside is in the mount %s; name another, as in PATH:/run/NAME",
                        mount->target);
    vector_each (file, files)
        if (slice_equals(slice_of(file->link), slice_of(place)))
            return fail(error, "another socket has the place %s", place);
    return files->count < SOCKET_LIMIT || fail(error, "a sandbox takes at most %d sockets", SOCKET_LIMIT);
}

bool socket_relay_plan(struct socket_relay *relay, struct arena *arena, const char *argument,
                       const struct mounts *mounts, const guarded_path_vector *guarded,
                       socket_file_vector *files, struct error *error) {
    const char *written = place_argument_path(arena, argument);
    const char *inside = argument[strlen(written)] ? argument + strlen(written) : NULL;
    const char *given = path_absolute(arena, NULL, written);
    if (!services_check_name(given, error))
        return false;
    AUTO_FREE char *source = realpath(given, NULL);
    if (!check_source(arena, given, source, mounts, guarded, error))
        return false;
    const char *place = path_tidy(arena, inside ? inside + 1 : given, !inside);
    if (place && path_below("/var/run", place)) /* which is a link */
        place += strlen("/var");
    for (size_t i = 0; i < relay->paths.count; i++) /* the policy and a flag may both name it */
        if (strcmp(relay->paths.items[i], source) == 0 &&
            slice_equals(slice_of(files->items[i].link), slice_of(place)))
            return true;
    vector_push(arena, &relay->paths, arena_format(arena, "%s", source));
    return check_place(place, mounts, files, error) &&
           socket_files_add(arena, files, arena_format(arena, "%zu", relay->paths.count), place, error);
}

bool socket_relay_start(struct socket_relay *relay, const struct socket_file *files, struct error *error) {
    AUTO_BUFFER struct buffer storage = {0};
    const char *arguments[3 + SOCKET_LIMIT] = {"netpolicy", "relay-sockets"};
    int given[1 + SOCKET_LIMIT];
    int pair[2];
    struct control_message ready;
    if (!control_pair(pair, error))
        return false;
    relay->lifeline = pair[0];
    given[0] = pair[1];
    for (size_t i = 0; i < relay->paths.count; i++) {
        arguments[2 + i] = relay->paths.items[i];
        given[1 + i] = files[i].listener;
    }
    pid_t pid =
        process_spawn("/proc/self/exe", arguments, (char *[]){NULL}, given, 1 + relay->paths.count, error);
    descriptor_close(&pair[1]);
    relay->pid = pid < 0 ? 0 : pid;
    return relay->pid && control_hear(relay->lifeline, "the relay of sockets", &storage, &ready, error);
}

void socket_relay_stop(struct socket_relay *relay) {
    descriptor_close(&relay->lifeline);
    if (relay->pid)
        process_wait(relay->pid);
    relay->pid = 0;
}
