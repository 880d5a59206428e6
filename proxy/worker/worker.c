#include "proxy/worker/worker.h"

#include "base/file.h"
#include "base/process.h"
#include "certs/bundle.h"
#include "proxy/audit/audit.h"
#include "proxy/auth/credentials.h"
#include "proxy/http/http2_session.h"
#include "proxy/io/bridge.h"
#include "proxy/io/channel.h"
#include "proxy/upstream/resolver.h"
#include "proxy/upstream/trust.h"
#include "proxy/ways/intercept.h"
#include "proxy/ways/leaves.h"
#include "proxy/ways/listeners.h"
#include "proxy/ways/token_holders.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    /* Read buffers come and go with every read. They must be reused, not returned to the kernel. */
    HEAP_MAPPING_THRESHOLD = 2 * 1024 * 1024,
    HEAP_TRIM_THRESHOLD = 4 * 1024 * 1024,
};

static struct policy *policy;
static _Thread_local struct channel *keeper;
static _Thread_local bool has_listeners;

const struct policy *worker_policy(void) {
    return policy;
}

bool worker_has_listeners(void) {
    return has_listeners;
}

void worker_tell_keeper(const struct control_message *message) {
    if (keeper)
        channel_send(keeper, message);
}

void worker_offer_keeper(const struct control_message *message) {
    if (keeper)
        channel_offer(keeper, message);
}

static int inherited(unsigned which) {
    return CONTROL_INHERITED_DESCRIPTOR + (int)which;
}

static void add_listener(struct control_message *message) {
    uint64_t index = 0;
    if (!slice_to_number(message->fields[0], UINT32_MAX, &index) || index >= policy->listen.count)
        return;
    has_listeners = true;
    listeners_add(SLICE("anonymous"),
                  policy->listen.items[index].is_anonymous ? ACCESS_ANONYMOUS : ACCESS_NONE,
                  descriptor_take(&message->descriptors[0]), -1);
}

static void add_sandbox(struct control_message *message) {
    if (message->descriptor_count == 2)
        listeners_add(message->fields[0], ACCESS_SANDBOX, descriptor_take(&message->descriptors[0]),
                      descriptor_take(&message->descriptors[1]));
    else
        worker_tell_keeper(&(struct control_message){CONTROL_SANDBOX_LOST, {message->fields[0]}});
}

static void on_keeper_message(void *unused, struct control_message *message) {
    if (!message) {
        channel_free(keeper);
        keeper = NULL;
        loop_stop();
    } else if (message->type == CONTROL_SECRET) {
        credentials_on_secret(message);
    } else if (message->type == CONTROL_LEAF) {
        leaves_on_leaf(message);
    } else if (message->type == CONTROL_ADD_LISTENER && message->descriptor_count == 1) {
        add_listener(message);
    } else if (message->type == CONTROL_ADD_SANDBOX) {
        add_sandbox(message);
    } else if (message->type == CONTROL_REMOVE_SANDBOX) {
        listeners_remove_sandbox(message->fields[0]);
    } else if (message->type == CONTROL_TOKENS) {
        token_holders_receive(message->fields[0]);
    } else if (message->type == CONTROL_SYNC) {
        audit_settle();
        worker_tell_keeper(message);
    }
}

static void *run_loop(void *socket) {
    loop_start(audit_write);
    audit_start(inherited(WORKER_AUDIT));
    credentials_start();
    keeper = channel_new(loop_base(), *(int *)socket, on_keeper_message, NULL);
    loop_run();

    listeners_remove_all();
    token_holders_free();
    loop_run_tasks();
    audit_stop();
    bridges_free_all();
    connections_free_all();
    channel_free(keeper);
    credentials_stop();
    intercept_free();
    http2_free_callbacks();
    trust_free();
    resolver_free();
    loop_free();
    return NULL;
}

static bool give_up_privilege(struct error *error) {
    prctl(PR_SET_NAME, "credproxy-work");
    if ((privilege_is_root() && !privilege_become(WORKER_ID, error)) || !privilege_drop(0, error))
        return false;
    return prctl(PR_SET_DUMPABLE, 0) == 0 || fail(error, "cannot forbid tracing: %m");
}

static bool read_inherited(struct buffer *extra_roots, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int roots = inherited(WORKER_EXTRA_ROOTS);
    struct policy_source source;
    return policy_source_unpack(&arena, inherited(WORKER_POLICY), &source, error) &&
           (policy = policy_load(&source, error)) &&
           (descriptor_read(roots, BUNDLE_SIZE_LIMIT, extra_roots) ||
            fail(error, "cannot read upstream.ca: %m"));
}

bool worker_run(unsigned loop_count, struct error *error) {
    /* A service manager signals every process at once. We stop when the keeper says, with the log complete.
     */
    signal(SIGTERM, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    AUTO_BUFFER struct buffer extra_roots = {0};
    if (!give_up_privilege(error) || !read_inherited(&extra_roots, error))
        return false;
    mallopt(M_MMAP_THRESHOLD, HEAP_MAPPING_THRESHOLD);
    mallopt(M_TRIM_THRESHOLD, HEAP_TRIM_THRESHOLD);
    trust_configure(buffer_slice(&extra_roots), inherited(WORKER_SYSTEM_ROOTS));

    int sockets[WORKER_LIMIT] = {inherited(WORKER_FIRST_CHANNEL)};
    pthread_t threads[WORKER_LIMIT];
    for (unsigned i = 1; i < loop_count; i++) {
        sockets[i] = inherited(WORKER_FIRST_CHANNEL + i);
        if ((errno = pthread_create(&threads[i], NULL, run_loop, &sockets[i]))) {
            log_line("cannot start a worker thread: %m");
            _exit(EXIT_FAILURE);
        }
    }
    run_loop(&sockets[0]);
    for (unsigned i = 1; i < loop_count; i++)
        pthread_join(threads[i], NULL);
    policy_free(policy);
    return true;
}
