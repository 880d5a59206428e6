/* --ssh: finds a host's keys and the caller's own, and sets the sandbox's ssh up for that host. */
#include "netpolicy/ssh/client_settings.h"
#include "netpolicy/ssh/plan.h"
#include "ssh/agent.h"
#include "ssh/key.h"
#include "ssh/wire.h"

#include <sys/wait.h>
#include <unistd.h>

#define SETTINGS_FILE "/etc/ssh/ssh_config"
#define KNOWN_HOSTS_FILE SSH_OWN_FILES "/known_hosts"

struct draft {
    struct ssh_plan *plan;
    struct arena *arena;
    struct ssh_settings settings;
    struct ssh_login login;
    const char *key_alias;  /* HostKeyAlias, or NULL */
    const char *known_name; /* the host's name in known_hosts */
    const char *agent;
};

static const char *get(const struct draft *draft, const char *name) {
    return ssh_settings_get(draft->arena, &draft->settings, name);
}

static void add_to_list(struct arena *arena, struct slice *list, struct slice key) {
    AUTO_BUFFER struct buffer longer = {0};
    buffer_append(&longer, *list);
    ssh_append_string(&longer, key);
    *list = (struct slice){arena_copy(arena, buffer_slice(&longer).data, buffer_length(&longer)),
                           buffer_length(&longer)};
}

static void add_text(const struct draft *draft, const char *path, const char *text) {
    generated_files_add(draft->arena, draft->plan->files, path, slice_of(text));
}

/* The line is written anew with this host's name alone, so the sandbox learns of no other host. */
static void take_known_line(struct draft *draft, struct slice line) {
    struct ssh_login *login = &draft->login;
    struct slice key = ssh_key_parse(draft->arena, line);
    struct slice first = slice_take_word(&line, " \t");
    struct slice *list = slice_equals(first, SLICE("@cert-authority")) ? &login->authorities
                         : slice_equals(first, SLICE("@revoked"))      ? &login->revoked
                                                                       : &login->host_keys;
    bool is_marked = list != &login->host_keys;
    if (!key.length || (!is_marked && strchr("#@", first.data[0])) || ssh_list_has(*list, key))
        return;
    add_to_list(draft->arena, list, key);
    add_text(draft, KNOWN_HOSTS_FILE,
             arena_format(draft->arena, "%.*s%s%s %s\n", is_marked ? (int)first.length : 0, first.data,
                          is_marked ? " " : "", draft->known_name, ssh_key_format(draft->arena, key)));
}

/* ssh-keygen matches hashed names and patterns as ssh does. It exits with 1 if it finds nothing. */
static bool search_file(struct draft *draft, const char *name, const char *path, struct error *error) {
    struct slice found;
    int status = 0;
    if (access(path, F_OK) < 0)
        return true;
    if (!ssh_run_tool(draft->arena, (const char *[]){"ssh-keygen", "-F", name, "-f", path, NULL}, &found,
                      &status, error) &&
        status != W_EXITCODE(1, 0))
        return fail_within(error, "cannot search %s", path);
    while (found.length)
        take_known_line(draft, slice_take_until(&found, '\n'));
    return true;
}

/* `ssh -G` puts spaces between the paths, and quotes none that has a space in it. */
static struct slice take_path(struct slice *rest) {
    size_t length = 0;
    while (length + 1 < rest->length && !(rest->data[length] == ' ' && strchr("/~", rest->data[length + 1])))
        length++;
    struct slice path = slice_first(*rest, length + 1);
    *rest = slice_skip(*rest, path.length);
    return slice_trim(path);
}

static bool search_known_hosts(struct draft *draft, const char *name, struct error *error) {
    static const char *const lists[] = {"userknownhostsfile", "globalknownhostsfile"};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (struct slice rest = slice_of(get(draft, lists[i])), path; (path = take_path(&rest)).length;)
            if (strchr("/~", path.data[0]) &&
                !search_file(draft, name,
                             ssh_path(draft->arena, NULL, arena_copy(draft->arena, path.data, path.length)),
                             error))
                return false;
    return true;
}

static bool is_known(const struct ssh_login *login) {
    for (struct ssh_reader keys = {login->host_keys}; ssh_has_more(&keys);)
        if (!ssh_list_has(login->revoked, ssh_take_string(&keys)))
            return true;
    return login->authorities.length;
}

static bool find_host_keys(struct draft *draft, struct error *error) {
    const struct origin *origin = &draft->settings.origin;
    const char *revoked = get(draft, "revokedhostkeys");
    const char *alias = draft->key_alias = get(draft, "hostkeyalias");
    if (revoked && strcmp(revoked, "none") != 0)
        return fail(
            error,
            "your ssh settings have RevokedHostKeys, which cannot be checked for a sandbox; mark those "
            "keys @revoked in known_hosts instead");
    if (alias && !slice_is_word(slice_of(alias), "-_.:[]@"))
        return fail(error, "cannot use its HostKeyAlias '%s'", alias);
    const char *name = alias ? alias : arena_format(draft->arena, "%s", origin->host.name);
    bool has_port = !alias && origin->port != SSH_PORT;
    draft->login.principal = slice_of(name);
    draft->known_name = has_port ? arena_format(draft->arena, "[%s]:%u", name, origin->port) : name;
    /* As ssh does, it takes the name without the port if nothing has the port. */
    if (!search_known_hosts(draft, draft->known_name, error) ||
        (has_port && !draft->login.host_keys.length && !draft->login.authorities.length &&
         !search_known_hosts(draft, name, error)))
        return false;
    return is_known(&draft->login) ||
           fail(error,
                "your known_hosts has no key for %s%s; connect once outside the sandbox, with `ssh -p %u "
                "%s`, and check "
                "the fingerprint that it shows",
                draft->known_name, draft->login.revoked.length ? " that is not revoked" : "", origin->port,
                draft->settings.given.name);
}

static void write_settings(const struct draft *draft) {
    const struct ssh_settings *settings = &draft->settings;
    const char *user = get(draft, "user");
    AUTO_BUFFER struct buffer text = {0};
    buffer_append_format(&text,
                         "Host %s\n\tHostName %s\n\tPort %u\n\tGlobalKnownHostsFile " KNOWN_HOSTS_FILE "\n",
                         settings->given.name, settings->origin.host.name, settings->origin.port);
    if (slice_is_word(slice_of(user), SSH_USER_PUNCTUATION))
        buffer_append_format(&text, "\tUser %s\n", user);
    if (draft->key_alias)
        buffer_append_format(&text, "\tHostKeyAlias %s\n", draft->key_alias);
    if (slice_equals(slice_of(get(draft, "identitiesonly")), SLICE("yes")))
        buffer_append(&text, SLICE("\tIdentitiesOnly yes\n"));
    add_text(draft, SETTINGS_FILE, buffer_string(&text));
}

/* With a public key as its IdentityFile, ssh tries that key of the agent first, as it does outside. That
 * decides the account, on a host where the caller has several. */
static struct slice pass_identities(const struct draft *draft, struct slice in_agent) {
    static const char *const endings[] = {"-cert.pub", ".pub", ""};
    struct arena *arena = draft->arena;
    struct slice named = {0};
    string_vector paths = ssh_settings_all(arena, &draft->settings, "identityfile");
    vector_each (path, &paths)
        for (size_t i = 0; i < COUNT_OF(endings); i++) {
            if (!endings[i][0] && !slice_ends_with(slice_of(*path), SLICE(".pub")))
                continue;
            struct slice key =
                ssh_key_read(arena, ssh_path(arena, NULL, arena_format(arena, "%s%s", *path, endings[i])));
            if (!key.length || !ssh_list_has(in_agent, key))
                continue;
            const char *inside =
                arena_format(arena, SSH_OWN_FILES "/identity-%zu.pub", draft->plan->files->count);
            add_text(draft, inside, arena_format(arena, "%s\n", ssh_key_format(arena, key)));
            add_text(draft, SETTINGS_FILE, arena_format(arena, "\tIdentityFile %s\n", inside));
            add_to_list(arena, &named, key);
        }
    return named;
}

static bool find_own_keys(struct draft *draft, struct error *error) {
    struct slice *keys = &draft->login.keys;
    if (!(draft->agent = ssh_settings_agent(draft->arena, &draft->settings)))
        return fail(
            error,
            "there is no ssh-agent, since SSH_AUTH_SOCK is not set; run `eval $(ssh-agent)` and `ssh-add`");
    if (!ssh_agent_list(draft->arena, draft->agent, keys, error))
        return false;
    struct slice named = pass_identities(draft, *keys);
    bool takes_only_named = slice_equals(slice_of(get(draft, "identitiesonly")), SLICE("yes"));
    *keys = takes_only_named ? named : *keys;
    return keys->length ||
           fail(error, "the ssh-agent at %s has no key%s; add one with `ssh-add`", draft->agent,
                takes_only_named ? " that matches the .pub of this host's IdentityFile" : "");
}

bool ssh_plan_login(struct ssh_plan *plan, const char *target, struct error *error) {
    struct arena *arena = plan->arena;
    struct draft draft = {.plan = plan, .arena = arena};
    if (!ssh_settings_read(arena, target, &draft.settings, error) || !find_host_keys(&draft, error))
        return false;
    write_settings(&draft);
    if (!find_own_keys(&draft, error))
        return false;
    if (get(&draft, "proxyjump") || get(&draft, "proxycommand"))
        notices_add(plan->notices, NOTICE_HIDDEN, "~/.ssh/config",
                    "ssh in the sandbox went to %s directly, without your ProxyJump or ProxyCommand",
                    draft.settings.given.name);
    draft.login.url = slice_of(ssh_settings_url(arena, &draft.settings));
    draft.login.user = slice_of(draft.settings.given.user);
    vector_push(arena, &plan->permits.logins, draft.login);
    vector_push(arena, &plan->login_agents, draft.agent);
    vector_push(arena, &plan->login_names, draft.settings.given.name);
    return true;
}
