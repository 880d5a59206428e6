#include "netpolicy/sandbox/door.h"

#include "base/registry.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

static char *address_of(const char *id_or_name) {
    return memory_format("credproxy-door/%u/%s", geteuid(), id_or_name);
}

static struct ucred peer_of(int connection) {
    struct ucred peer = {.uid = (uid_t)-1};
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer;
}

static bool is_our_own(int connection) {
    return peer_of(connection).uid == geteuid();
}

pid_t door_visitors_session(int connection) {
    return getsid(peer_of(connection).pid);
}

int door_knock(const char *id_or_name) {
    AUTO_FREE char *address = address_of(id_or_name);
    pid_t launcher = 0;
    return strlen(id_or_name) <= SANDBOX_NAME_LIMIT
               ? registry_connect(&(struct registration){address, .user = geteuid()}, &launcher)
               : -1;
}

static int listen_as(const char *id_or_name) {
    AUTO_FREE char *address = address_of(id_or_name);
    return registry_listen(address);
}

static bool has_door(const char *name) {
    AUTO_CLOSE int connection = door_knock(name);
    return connection >= 0;
}

/* Several sandboxes from `run` may share a name. Any user can take an abstract address; if another has taken
 * this name's, the sandbox goes without it, and visitors find it in the registry. */
static bool claim_name(struct doors *doors, const char *name, bool stays) {
    AUTO_ARENA struct arena arena = {0};
    if (stays)
        doors->by_name = listen_as(name);
    if (doors->by_name < 0 && has_door(name))
        return false;
    registration_vector namesakes = stays ? registry_list(&arena, name) : (registration_vector){0};
    vector_each (namesake, &namesakes)
        if (namesake->user == geteuid() && has_door(namesake->id))
            return false;
    return true;
}

bool doors_open(struct doors *doors, const char *id, const char *name, bool stays, struct error *error) {
    *doors = (struct doors){-1, -1};
    if (name && !claim_name(doors, name, stays))
        return fail(error,
                    "the name '%s' is in use; choose another, or end that sandbox with `netpolicy kill %s`",
                    name, name);
    return (doors->by_id = listen_as(id)) >= 0 || fail(error, "cannot open the sandbox's door: %m");
}

void doors_close(struct doors *doors) {
    descriptor_close(&doors->by_id);
    descriptor_close(&doors->by_name);
}

int door_accept(int listener) {
    AUTO_CLOSE int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (connection < 0 || is_our_own(connection))
        return descriptor_take(&connection);
    control_send(connection,
                 &(struct control_message){CONTROL_FAILED,
                                           {SLICE("only the user who started a sandbox can enter it")}});
    return -1;
}

void door_pack_ending(const struct result *result, struct buffer *out) {
    buffer_append_format(out, "%d %d %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64, result->exit_code,
                         result->has_timed_out, result->cpu_ms, result->usage.memory_peak,
                         result->usage.memory_kills, result->usage.refused_forks);
    buffer_append_format(out, " %d %" PRIu64, result->is_root_full, result->serial);
}

static uint64_t take_number(struct slice *packed) {
    uint64_t number = 0;
    slice_to_number(slice_take_word(packed, " "), UINT64_MAX, &number);
    return number;
}

void door_unpack_ending(struct slice packed, struct result *result) {
    result->exit_code = (uint8_t)take_number(&packed);
    result->has_timed_out = take_number(&packed);
    result->cpu_ms = take_number(&packed);
    result->usage.memory_peak = take_number(&packed);
    result->usage.memory_kills = take_number(&packed);
    result->usage.refused_forks = take_number(&packed);
    result->is_root_full = take_number(&packed);
    result->serial = take_number(&packed);
}
