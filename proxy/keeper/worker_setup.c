#include "proxy/keeper/worker_setup.h"

#include "proxy/keeper/secrets/store.h"
#include "proxy/keeper/sessions.h"
#include "proxy/keeper/supervisor.h"
#include "proxy/keeper/tokens.h"

static void send_certificates(struct keeper *keeper) {
    for (size_t i = 0; i < keeper->config.listener_count; i++) {
        const struct listener_files *files = &keeper->config.listeners[i];
        struct control_number index;
        if (buffer_length(&files->key))
            supervisor_broadcast(keeper, &(struct control_message){CONTROL_LISTENER_TLS,
                                                                   {control_format_number(&index, i),
                                                                    buffer_slice(&files->certificate),
                                                                    buffer_slice(&files->key)}});
    }
}

void worker_setup_send_policy(struct keeper *keeper, bool only_grants_differ) {
    const struct keeper_config *config = &keeper->config;
    struct control_number number;
    supervisor_broadcast(keeper,
                         &(struct control_message){CONTROL_POLICY,
                                                   {control_format_number(&number, keeper->config_serial),
                                                    slice_of(only_grants_differ ? "grants" : "")},
                                                   .descriptors = {config->source, config->extra_roots},
                                                   .descriptor_count = 2});
    send_certificates(keeper);
}

void worker_setup_send_audit_file(struct keeper *keeper) {
    supervisor_broadcast(keeper, &(struct control_message){CONTROL_AUDIT_FILE,
                                                           .descriptors = {keeper->audit.descriptor},
                                                           .descriptor_count = 1});
}

void worker_setup_send_reload_state(struct keeper *keeper) {
    supervisor_broadcast(
        keeper, &(struct control_message){CONTROL_RELOAD_STATE,
                                          {slice_of(keeper->reload_failure.text[0] ? "failing" : "")}});
}

static void send_open_counts(struct keeper *keeper) {
    const struct open_counts *counts = &keeper->open_counts;
    struct control_number lane;
    if (counts->file >= 0)
        supervisor_broadcast(keeper, &(struct control_message){CONTROL_OPEN_COUNTS,
                                                               {control_format_number(&lane, counts->lane)},
                                                               .descriptors = {counts->file},
                                                               .descriptor_count = 1});
}

void worker_setup_send_all(struct keeper *keeper, struct channel *first_loop) {
    worker_setup_send_audit_file(keeper);
    worker_setup_send_reload_state(keeper);
    send_open_counts(keeper);
    worker_setup_send_policy(keeper, false);
    secret_store_replay(keeper->secrets);
    if (keeper->listeners.count)
        tokens_send(keeper);
    if (keeper->metrics >= 0)
        channel_send(first_loop,
                     &(struct control_message){CONTROL_ADD_METRICS, .descriptors = {keeper->metrics},
                                               .descriptor_count = 1});
    for (size_t i = 0; i < keeper->listeners.count; i++) {
        struct control_number index;
        supervisor_broadcast(keeper, &(struct control_message){CONTROL_ADD_LISTENER,
                                                               {control_format_number(&index, i)},
                                                               .descriptors = {keeper->listeners.items[i]},
                                                               .descriptor_count = 1});
    }
    sessions_announce_all(keeper);
}
