#include "proxy/keeper/keeper.h"

#include "base/file.h"
#include "base/process.h"
#include "certs/authority.h"
#include "certs/bundle.h"
#include "certs/openssl.h"
#include "proxy/io/acceptor.h"
#include "proxy/io/loop.h"
#include "proxy/keeper/control_socket.h"
#include "proxy/keeper/sessions.h"
#include "proxy/keeper/supervisor.h"
#include "proxy/secrets/backend.h"
#include "proxy/secrets/store.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

void keeper_fail(struct keeper *keeper, const struct error *error) {
    keeper->has_failed = true;
    keeper->failure = *error;
    event_base_loopbreak(keeper->base);
}

struct authority *keeper_authority(struct keeper *keeper, struct error *error) {
    if (!keeper->authority)
        keeper->authority = keeper->is_private ? authority_new(time(NULL), error)
                                               : authority_open(keeper->policy->state, time(NULL), error);
    return keeper->authority;
}

bool keeper_read_extra_roots(const struct policy *policy, struct buffer *pem, struct error *error) {
    if (!policy->upstream.ca)
        return true;
    AUTO_BUFFER struct buffer content = {.is_secret = true};
    if (!file_read(policy->upstream.ca, BUNDLE_SIZE_LIMIT, &content, error))
        return fail_within(error, "upstream.ca");
    return pem_copy_certificates(buffer_slice(&content), pem) ||
           fail(error, "upstream.ca: %s has no PEM certificate, or a damaged one", policy->upstream.ca);
}

static bool open_audit_log(struct keeper *keeper, struct error *error) {
    const char *path = keeper->policy->audit;
    if (!policy_require_path(path, "audit", error) || !folder_make_parent(path, 0700, error))
        return fail_within(error, "cannot open the audit log");
    keeper->audit = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600);
    return keeper->audit >= 0 || fail(error, "cannot open the audit log %s: %m", path);
}

/* Whoever asks for a preset on the command line can set its variable, and should hear now that it is missing.
 */
static bool check_preset_flags(const struct policy *policy, struct error *error) {
    vector_each (secret, &policy->secrets)
        if ((*secret)->is_from_flag && !secret_from_environment(*secret, error))
            return fail_within(error, "--preset %s needs its key", strchr((*secret)->name, ':') + 1);
    return true;
}

static void prepare_process(void) {
    process_allow_most_files();
    prctl(PR_SET_DUMPABLE, 0);
    /* The worker inherits these. Both show up as errors where they happen. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
}

static bool prepare(struct keeper *keeper, struct error *error) {
    prepare_process();
    keeper->audit = -1;
    keeper->base = event_base_new_plain();
    keeper->policy = policy_load(keeper->source, error);
    if (!keeper->policy)
        return false;
    policy_add_default_paths(keeper->policy);
    if (!check_preset_flags(keeper->policy, error) ||
        !keeper_read_extra_roots(keeper->policy, &keeper->extra_roots, error) ||
        !open_audit_log(keeper, error))
        return false;
    keeper->secrets = secret_store_new(keeper->base, keeper->policy, supervisor_send_secret, keeper, error);
    return keeper->secrets != NULL;
}

static void on_stop_signal(evutil_socket_t signal_number, short what, void *base) {
    event_base_loopbreak(base);
}

static void on_hang_up(evutil_socket_t signal_number, short what, void *unused) {
    log_line("SIGHUP changes nothing; restart the proxy to use a changed policy");
}

static bool run(struct keeper *keeper, struct error *error) {
    struct event *signals[] = {
        event_watch(keeper->base, SIGTERM, EV_SIGNAL, on_stop_signal, keeper->base),
        event_watch(keeper->base, SIGINT, EV_SIGNAL, on_stop_signal, keeper->base),
        event_watch(keeper->base, SIGHUP, EV_SIGNAL, on_hang_up, NULL),
    };
    if (supervisor_start(keeper, &keeper->failure))
        event_base_dispatch(keeper->base);
    else
        keeper->has_failed = true;
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        event_free(signals[i]);
    *error = keeper->failure;
    return !keeper->has_failed;
}

static void clean_up(struct keeper *keeper) {
    sessions_close_all(keeper);
    supervisor_stop(keeper);
    vector_each (listener, &keeper->listeners)
        descriptor_close(listener);
    descriptor_close(&keeper->audit);
    authority_free(keeper->authority);
    buffer_free(&keeper->extra_roots);
    arena_free(&keeper->arena);
    if (secret_store_free(keeper->secrets)) {
        policy_free(keeper->policy);
        event_base_free(keeper->base);
    }
}

static bool open_listeners(struct keeper *keeper, struct error *error) {
    vector_each (listen, &keeper->policy->listen) {
        int socket = socket_listen(&listen->endpoint);
        if (socket < 0)
            return fail(error, "cannot listen on %s: %m; choose another address with `listen`",
                        endpoint_format(&listen->endpoint).text);
        vector_push(&keeper->arena, &keeper->listeners, socket);
    }
    return true;
}

static bool serve_shared(struct keeper *keeper, struct error *error) {
    const struct policy *policy = keeper->policy;
    if (!policy_require_path(policy->state, "state", error) ||
        !policy_require_path(policy->control, "control", error) || !keeper_authority(keeper, error))
        return false;
    int control = control_socket_listen(policy->control, error);
    if (control < 0)
        return false;
    struct acceptor *acceptor = acceptor_new(keeper->base, control, sessions_add, keeper);
    /* So that a missing secret is logged now, and not at the first request. */
    vector_each (credential, &policy->credentials)
        secret_store_request(keeper->secrets, (*credential)->secret);
    bool is_served = open_listeners(keeper, error) && run(keeper, error);
    unlink(policy->control);
    acceptor_free(acceptor);
    return is_served;
}

bool keeper_serve(const struct policy_source *source, void (*on_ready)(const struct keeper *keeper),
                  struct error *error) {
    struct keeper keeper = {.source = source, .on_ready = on_ready};
    bool is_served = prepare(&keeper, error) && serve_shared(&keeper, error);
    clean_up(&keeper);
    return is_served;
}

bool keeper_serve_launcher(const struct policy_source *source, int socket, struct error *error) {
    struct keeper keeper = {.source = source, .is_private = true};
    bool is_served = prepare(&keeper, error);
    if (is_served) {
        sessions_add(&keeper, fcntl(socket, F_DUPFD_CLOEXEC, 0));
        is_served = run(&keeper, error);
    }
    clean_up(&keeper);
    return is_served;
}
