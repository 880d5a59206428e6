#include "netpolicy/oci/container_holder.h"

#include "base/process.h"
#include "base/system.h"
#include "netpolicy/network/holder.h"
#include "netpolicy/network/nftables.h"

#include <linux/capability.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    RESTART_PATIENCE_MS = 2 * SECONDS,
    RESTART_RETRY_MS = 10,
};

/* It counts only in the container's network, since the holder can open no socket in another. */
static const uint64_t changes_rules = 1 << CAP_NET_ADMIN;

/* `command` is NULL if an earlier proxy has logged the start. */
static void tell_start(const struct attachment *attachment, const char *command) {
    control_send(attachment->proxy,
                 &(struct control_message){CONTROL_STARTED, {SLICE(""), slice_of(command)}});
}

/* After a restart, the proxy may have the container's last run under the same id for a moment. */
static bool attach_first(struct attachment *attachment, struct error *error) {
    for (uint64_t deadline = clock_now() + RESTART_PATIENCE_MS; !attachment_attach(attachment, error);) {
        if (clock_now() > deadline)
            return false;
        poll(NULL, 0, RESTART_RETRY_MS);
    }
    return true;
}

/* If the rules cannot follow the policy, the holder's end takes the container's way out with it. */
static void follow_inbound(void *context, const struct control_message *note) {
    struct container_holder *holder = context;
    AUTO_ARENA struct arena arena = {0};
    if (note->type != CONTROL_SPEC_INBOUND ||
        slice_equals(note->fields[0], slice_of(inbound_format(&arena, &holder->openings.inbound))))
        return;
    arena_free(&holder->inbound_storage);
    holder->openings.inbound = inbound_parse(&holder->inbound_storage, note->fields[0]);
    struct ruleset rules = ruleset_for_container(&arena, &holder->openings);
    struct error ignored;
    holder_raise(changes_rules);
    if (!nftables_install(holder->nftables, &rules, &ignored))
        _exit(EXIT_FAILURE);
    holder_raise(0);
}

static void hold_until_the_end(struct container_holder *holder) {
    struct attachment *attachment = &holder->attachment;
    enum {
        CONTAINER = ATTACHMENT_POLL_COUNT,
        PEERS
    };
    struct pollfd watched[] = {
        [CONTAINER] = {holder->container, POLLIN}, [PEERS] = {holder->peers.ours, POLLIN}};
    while (!watched[CONTAINER].revents) {
        bool was_away = attachment->proxy < 0;
        if (poll(watched, COUNT_OF(watched), attachment_prepare(attachment, watched)) >= 0)
            attachment_handle(attachment, watched);
        if (was_away && attachment->proxy >= 0)
            tell_start(attachment, NULL);
        if (watched[PEERS].revents)
            peer_channel_serve(&holder->peers);
    }
    /* The exit code goes only to the engine. */
    struct error ignored;
    if (control_send(attachment->proxy, &(struct control_message){CONTROL_FINISH, {SLICE("exited")}}))
        attachment_await_answer(attachment, &ignored);
}

_Noreturn static void run(struct container_holder *holder, int starter) {
    struct attachment *attachment = &holder->attachment;
    attachment->greeting = CONTROL_ATTACH_SANDBOX;
    attachment->connect = holder_connect;
    attachment->on_note = follow_inbound;
    attachment->context = holder;
    attachment->peer_channel = holder->openings.has_peers ? &holder->peers.proxys : NULL;
    const int kept[] = {starter,
                        holder->container,
                        holder->lock,
                        holder->nftables,
                        attachment->listeners.tcp,
                        attachment->listeners.udp,
                        holder->peers.ours,
                        holder->peers.proxys,
                        holder->peers.resolv_conf};
    process_close_all_but(kept, COUNT_OF(kept));
    setsid();
    struct error error;
    if (!holder_settle(holder->lock, holder->keeps_user, changes_rules, FILTER_CONTAINER_HOLDER, &error) ||
        !attach_first(attachment, &error)) {
        control_tell_failure(starter, &error);
        _exit(EXIT_FAILURE);
    }
    tell_start(attachment, holder->command);
    control_send(starter, &(struct control_message){CONTROL_DONE});
    close(starter);
    hold_until_the_end(holder);
    _exit(EXIT_SUCCESS);
}

bool container_holder_start(struct container_holder *holder, struct error *error) {
    int pair[2];
    if (!control_pair(pair, error))
        return false;
    AUTO_CLOSE int ours = pair[0];
    pid_t child = fork();
    if (child == 0)
        run(holder, pair[1]);
    if (child < 0)
        error_set(error, "cannot start the holder: %m");
    close(pair[1]);
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message answer;
    return child > 0 && control_hear(ours, "the holder", &storage, &answer, error);
}
