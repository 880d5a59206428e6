/* `serve`, and the two commands by which our own programs start a private proxy and a worker. */
#include "base/control.h"
#include "base/file.h"
#include "conf/judging/matcher.h"
#include "proxy/commands/commands.h"
#include "proxy/keeper/keeper.h"
#include "proxy/keeper/service.h"
#include "proxy/worker/confinement.h"
#include "proxy/worker/io/budget.h"
#include "proxy/worker/worker.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* The URL of a rule that allows a GET and has no wildcard. A rule with a credential is preferred. */
static const char *example_url(const struct policy *policy) {
    const char *url = NULL;
    vector_each (rule, &policy->main->allow) {
        if (strchr((*rule)->url, '*') || strncasecmp((*rule)->url, "http", 4) != 0 ||
            !rule_has_method(*rule, SLICE("GET")))
            continue;
        if ((*rule)->credential)
            return (*rule)->url;
        url = url ? url : (*rule)->url;
    }
    return url ? url : "https://HOST/PATH";
}

static void append_first_call(struct buffer *out, const struct keeper *keeper) {
    AUTO_ARENA struct arena arena = {0};
    const struct listen_address *listen = &keeper->policy->listen.items[0];
    buffer_append(out, SLICE("\nTo make a first call:\n\n"));
    if (!listen->is_anonymous) {
        const char *program = program_invocation_name;
        buffer_append(out, SLICE("  TOKEN=$("));
        buffer_append_shell_word(
            out, slice_of(strchr(program, '/') ? path_absolute(&arena, NULL, program) : program));
        buffer_append(out, SLICE(" token create -c "));
        buffer_append_shell_word(out, slice_of(keeper->policy->path));
        buffer_append(out, SLICE(")\n"));
    }
    buffer_append(out, SLICE("  curl "));
    buffer_append_shell_word(
        out, slice_of(arena_format(&arena, "http://%s/", endpoint_format(&listen->endpoint).text)));
    if (!listen->is_anonymous)
        buffer_append(out, SLICE(" -H \"Proxy-Authorization: Bearer $TOKEN\""));
    buffer_append(out, SLICE(" -H "));
    buffer_append_shell_word(out,
                             slice_of(arena_format(&arena, "X-Forward-To: %s", example_url(keeper->policy))));
    buffer_append(out, SLICE("\n"));
}

static void announce(const struct keeper *keeper) {
    const struct policy *policy = keeper->policy;
    vector_each (listen, &policy->listen)
        log_line("listening on %s, %s", endpoint_format(&listen->endpoint).text,
                 listen->is_anonymous ? "with no token needed" : "for clients with a token");
    if (policy->metrics.port)
        log_line("metrics are at http://%s/metrics", endpoint_format(&policy->metrics).text);
    log_line("ready; the audit log is %s", policy_audit_path(policy) ? policy->audit : "standard output");
    AUTO_BUFFER struct buffer advice = {0};
    if (policy->listen.count)
        append_first_call(&advice, keeper);
    buffer_append(&advice, SLICE("\nTo run a sandbox on this proxy:\n\n  netpolicy run --proxy "));
    buffer_append_shell_word(&advice, slice_of(policy->control));
    buffer_append(&advice, SLICE(" -- COMMAND\n\n"));
    descriptor_write(STDERR_FILENO, buffer_slice(&advice));
}

static int run_serve(struct invocation *invocation) {
    bool is_service = false;
    invocation_parse(invocation, (const struct flag[]){{"service", &is_service}, {0}});
    struct policy_source source = {0};
    struct error error;
    bool is_served = (!is_service || service_fork(&error)) &&
                     policy_source_read(&invocation->arena, invocation->policy_path, true, &source, &error) &&
                     keeper_serve(&source, announce, &error);
    return error_report(is_served, &error, EXIT_FAILURE);
}

/* It inherits three descriptors: the launcher's socket, the policy and the sandbox's registration. */
static int run_private(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    struct policy_source source;
    struct error error;
    AUTO_CLOSE int packed = CONTROL_INHERITED_DESCRIPTOR + 1;
    if (policy_source_unpack(&invocation->arena, packed, &source, &error) &&
        keeper_serve_launcher(&source, CONTROL_INHERITED_DESCRIPTOR, CONTROL_INHERITED_DESCRIPTOR + 2,
                              &error))
        return EXIT_SUCCESS;
    control_tell_failure(CONTROL_INHERITED_DESCRIPTOR, &error);
    return EXIT_FAILURE;
}

static void *confine_and_work(void *loop_count) {
    struct error error;
    return error_report(confinement_enter(&error) && worker_run((unsigned)*(uint64_t *)loop_count, &error),
                        &error, EXIT_FAILURE)
               ? loop_count
               : NULL;
}

static int run_worker(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    uint64_t loop_count = 0;
    struct error error;
    struct rlimit files;
    if (!slice_to_number(slice_of(invocation->arguments[0]), WORKER_LIMIT, &loop_count))
        invocation_reject(invocation, "only the proxy starts a worker");
    if (!confinement_drop_privilege(&error))
        return error_report(false, &error, EXIT_FAILURE);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        budgets_set_socket_limit(files.rlim_cur);
#ifdef __SANITIZE_ADDRESS__ /* its search for leaks, at exit, needs a thread that is not confined */
    pthread_t thread;
    void *failure = &error;
    if (pthread_create(&thread, NULL, confine_and_work, &loop_count) == 0)
        pthread_join(thread, &failure);
#else
    void *failure = confine_and_work(&loop_count);
#endif
    return failure ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command serve_command = {
    .name = "serve",
    .usage = "[-c FILE] [--service]",
    .summary = "Run the shared proxy in the foreground",
    .details =
        "      --service        serve in a child, and exit on SIGUSR2, so that systemd's restart need not "
        "wait\n"
        "\nIf a proxy is running with the same policy file, this one takes over from it, and no request is "
        "lost.\n"
        "SIGHUP reloads the policy. SIGTERM waits 3 s for a successor, and then lets open requests end, for "
        "as\n"
        "long as the policy's `drain` says. SIGINT, or a second SIGTERM, stops at once.\n",
    .examples = {{"Serve the default policy", "credproxy serve"},
                 {"Serve another file", "credproxy serve -c policy.yaml"}},
    .run = run_serve,
    .usage_status = EXIT_USAGE,
};
const struct command private_command = {
    .name = "private",
    .usage = "",
    .run = run_private,
    .usage_status = EXIT_USAGE,
};
const struct command worker_command = {
    .name = "worker",
    .usage = "LOOPS",
    .run = run_worker,
    .usage_status = EXIT_USAGE,
    .fewest_operands = 1,
    .most_operands = 1,
};
