/* `reload` and `allow`. */
#include "base/file.h"
#include "conf/presets/presets.h"
#include "proxy/commands/commands.h"
#include "proxy/commands/running.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static bool uses_policy(const struct running_proxy *proxy, const char *path) {
    const char *own = json_string_value(json_object_get(proxy->status, "policy"));
    struct stat ours;
    struct stat theirs;
    return own && path && stat(path, &ours) == 0 && stat(own, &theirs) == 0 && file_is_same(&ours, &theirs);
}

static int run_reload(struct invocation *invocation) {
    AUTO_SEARCH struct proxy_search search = {0};
    invocation_parse(invocation, (const struct flag[]){PROXY_SEARCH_FLAGS(search), {0}});
    struct error error;
    if (!proxies_find(invocation, &search, &error))
        return error_report(false, &error, EXIT_FAILURE);
    size_t count = 0;
    int status = EXIT_SUCCESS;
    vector_each (proxy, &search.found) {
        bool is_private = json_is_true(json_object_get(proxy->status, "private"));
        if (is_private && !search.sandbox && !uses_policy(proxy, search.policy_path))
            continue;
        count++;
        const json_t *sandbox = json_array_get(json_object_get(proxy->status, "sandboxes"), 0);
        const char *name = is_private ? arena_format(&invocation->arena, "the proxy of %.*s",
                                                     SLICE_ARGS(json_text(json_object_get(sandbox, "id"))))
                                      : "the shared proxy";
        if (control_ask(proxy->socket, "the proxy", &(struct control_message){CONTROL_RELOAD}, &error))
            print_line("reloaded %s", name);
        else
            status = error_report(fail_within(&error, "%s", name), &error, EXIT_FAILURE);
    }
    return count ? status
                 : error_report(fail(&error, "no running proxy uses this policy"), &error, EXIT_FAILURE);
}

/* Exactly one sandbox must match, so that a grant never goes to a sandbox that it was not meant for. */
static bool choose_sandbox(const struct proxy_search *search, int *socket, struct slice *id,
                           struct error *error) {
    size_t count = 0;
    vector_each (proxy, &search->found) {
        const json_t *sandboxes = json_object_get(proxy->status, "sandboxes");
        for (size_t i = 0; i < json_array_size(sandboxes); i++) {
            if (!sandbox_is_wanted(search, json_array_get(sandboxes, i)))
                continue;
            *socket = proxy->socket;
            *id = json_text(json_object_get(json_array_get(sandboxes, i), "id"));
            count++;
        }
    }
    return count == 1 ||
           fail(error, "%zu sandboxes are running%s; choose one with --sandbox ID, from `credproxy status`",
                count, search->sandbox ? " under that name" : "");
}

static int run_allow(struct invocation *invocation) {
    AUTO_SEARCH struct proxy_search search = {0};
    invocation_parse(invocation, (const struct flag[]){PROXY_SEARCH_FLAGS(search), {0}});
    const char *url = invocation->arguments[0];
    if (preset_is_named(slice_of(url)))
        invocation_reject(
            invocation,
            "'%s' is a preset, which a sandbox takes when it starts: use `netpolicy run --preset %s`, "
            "or give a URL here",
            url, url);
    struct error error;
    struct slice id = SLICE("");
    int socket = -1;
    bool is_done = proxies_find(invocation, &search, &error) &&
                   choose_sandbox(&search, &socket, &id, &error) &&
                   control_ask(socket, "the proxy",
                               &(struct control_message){CONTROL_GRANT, {id, slice_of(url)}}, &error);
    if (is_done)
        print_line("%.*s may reach %s, with no credential, until it ends", SLICE_ARGS(id), url);
    return error_report(is_done, &error, EXIT_FAILURE);
}

const struct command reload_command = {
    .name = "reload",
    .usage = "[-c FILE] [--sandbox ID] [--proxy SOCKET]",
    .summary = "Make the running proxies that use the policy read it again",
    .details = PROXY_SEARCH_HELP "\nA policy with an error changes nothing.\n",
    .examples = {{"Put a change to the policy into effect", "credproxy check && credproxy reload"}},
    .run = run_reload,
    .usage_status = EXIT_USAGE,
};
const struct command allow_command = {
    .name = "allow",
    .usage = "[-c FILE] [--sandbox ID] [--proxy SOCKET] URL",
    .summary = "Let a running sandbox reach a URL, with no credential, until it ends",
    .details = PROXY_SEARCH_HELP,
    .examples = {{"Let the running sandbox named job read the Python manual",
                  "credproxy allow --sandbox job https://docs.python.org"}},
    .run = run_allow,
    .usage_status = EXIT_USAGE,
    .fewest_operands = 1,
    .most_operands = 1,
};
