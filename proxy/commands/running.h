/* Finding the running proxies: the shared one that the policy names, and the caller's private ones. */
#pragma once

#include "base/command.h"
#include "base/control.h"
#include "proxy/common/json.h"

struct running_proxy {
    int socket;
    json_t *status;
};

struct proxy_search {
    const char *control; /* --proxy, or NULL */
    const char *sandbox; /* --sandbox, or NULL */
    bool may_find_none;

    const char *policy_path;            /* absolute, or NULL */
    VECTOR(struct running_proxy) found; /* with `sandbox`, only the proxies that serve it */
};

#define PROXY_SEARCH_FLAGS(search)            \
    {"proxy", .value = &(search).control}, {  \
        "sandbox", .value = &(search).sandbox \
    }
#define PROXY_SEARCH_HELP                                                      \
    "      --sandbox ID     the sandbox with this id or name, and its proxy\n" \
    "      --proxy SOCKET   the shared proxy at this control socket\n"

/* Fails if it finds no proxy, unless `may_find_none` is set. */
bool proxies_find(struct invocation *invocation, struct proxy_search *search, struct error *error);
void proxies_close(struct proxy_search *search);
#define AUTO_SEARCH __attribute__((cleanup(proxies_close)))

bool sandbox_is_wanted(const struct proxy_search *search, const json_t *sandbox);
