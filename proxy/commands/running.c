#include "proxy/commands/running.h"

#include "base/file.h"
#include "base/registry.h"
#include "conf/load.h"
#include "conf/model/policy.h"

#include <errno.h>
#include <unistd.h>

bool sandbox_is_wanted(const struct proxy_search *search, const json_t *sandbox) {
    struct slice wanted = slice_of(search->sandbox);
    return !search->sandbox ||
           (wanted.length && (slice_equals(wanted, json_text(json_object_get(sandbox, "id"))) ||
                              slice_equals(wanted, json_text(json_object_get(sandbox, "name")))));
}

static json_t *ask_status(int socket, struct error *error) {
    AUTO_BUFFER struct buffer storage = {0};
    AUTO_BUFFER struct buffer text = {0};
    struct control_message answer;
    if (!control_tell(socket, "the proxy", &(struct control_message){CONTROL_GET_STATUS}, error) ||
        !control_hear(socket, "the proxy", &storage, &answer, error))
        return NULL;
    if (answer.descriptor_count)
        descriptor_read_whole(answer.descriptors[0], &text);
    control_close_descriptors(&answer);
    error_set(error, "the proxy sent no status");
    return json_read(buffer_slice(&text), 0);
}

static bool add_if_wanted(struct arena *arena, struct proxy_search *search, int connection,
                          struct error *error) {
    AUTO_CLOSE int socket = connection;
    AUTO_JSON json_t *status = ask_status(socket, error);
    const json_t *sandboxes = json_object_get(status, "sandboxes");
    bool is_wanted = status && !search->sandbox;
    for (size_t i = 0; i < json_array_size(sandboxes); i++)
        is_wanted |= sandbox_is_wanted(search, json_array_get(sandboxes, i));
    if (is_wanted)
        vector_push(arena, &search->found,
                    ((struct running_proxy){descriptor_take(&socket), json_incref(status)}));
    return status != NULL;
}

static void find_private(struct arena *arena, struct proxy_search *search) {
    registration_vector sandboxes = registry_list(arena, search->sandbox);
    vector_each (sandbox, &sandboxes) {
        struct error error;
        int socket = sandbox->has_proxy ? registry_connect(sandbox, &(pid_t){0}) : -1;
        /* EPROTO is a refusal or a version mismatch. Other failures mean that the sandbox just ended. */
        if (socket >= 0 && !add_if_wanted(arena, search, socket, &error) && errno == EPROTO)
            log_line("the sandbox %s: %s", sandbox->id, error.text);
    }
}

bool proxies_find(struct invocation *invocation, struct proxy_search *search, struct error *error) {
    struct arena *arena = &invocation->arena;
    const char *control = search->control;
    if (!control)
        find_private(arena, search);
    if (search->sandbox && search->found.count)
        return true;
    AUTO_POLICY struct policy *policy = control ? NULL : policy_open(invocation->policy_path, false, error);
    if (!control && !policy && search->found.count) {
        log_line("only private proxies are searched, since the policy has an error: %s", error->text);
        return true;
    }
    if (!control && !policy)
        return fail_within(error, "the policy has an error, so a running proxy keeps the one that it has "
                                  "(--proxy SOCKET reaches it)");
    if (policy) {
        search->policy_path = policy->path ? arena_format(arena, "%s", policy->path) : NULL;
        control = policy->control;
    }
    int socket = control ? control_connect(control, error) : -1;
    if (socket >= 0 ? !add_if_wanted(arena, search, socket, error)
                    : control && errno != ENOENT && errno != ECONNREFUSED && !search->found.count)
        return false;
    if (search->sandbox && !search->found.count)
        return fail(error, "no running sandbox has the id or name '%s'; see `credproxy status`",
                    search->sandbox);
    return search->found.count || search->may_find_none ||
           fail(error, "no proxy is running: none is at %s, and you have no sandbox with a private one",
                control ? control : "a control socket");
}

void proxies_close(struct proxy_search *search) {
    vector_each (proxy, &search->found) {
        close(proxy->socket);
        json_decref(proxy->status);
    }
}
