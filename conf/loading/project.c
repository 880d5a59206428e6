#include "conf/loading/project.h"

#include "base/file.h"
#include "conf/judging/rule_url.h"
#include "conf/loading/sandbox.h"
#include "conf/loading/secret_names.h"
#include "conf/loading/ssh.h"
#include "conf/loading/values.h"

struct written_secret {
    string_vector variables;
    const struct node *users_name;
};

static const struct key secret_keys[] = {
    {"env", read_variables, offsetof(struct written_secret, variables)},
    {"user", keep_node, offsetof(struct written_secret, users_name)},
    {0},
};

static bool borrow_secret(struct loader *loader, const char *name, const struct node *users_name) {
    if (!expect_text(loader, users_name))
        return false;
    if (!slice_is_word(slice_of(users_name->text), "-_./"))
        return reject(loader, users_name, "`user` takes the name of a secret in the user's own policy");
    struct secret *secret = table_get(&loader->policy->secrets_by_name, NULL, slice_of(users_name->text));
    if (!secret && loader->layer.use != USE_REVIEW)
        return reject(loader, users_name,
                      "the project needs a secret named '%s' under `secrets` in your own policy",
                      users_name->text);
    if (!secret) { /* a stand-in, since a review has no policy of the user's */
        const char *shown = arena_format(loader->arena, "user:%s", users_name->text);
        secret = table_get(&loader->policy->secrets_by_name, NULL, slice_of(shown));
        secret = secret ? secret : secret_add(loader, shown);
        secret->source = shown;
    }
    table_put(&loader->policy->secrets_by_name, NULL, slice_of(name), secret);
    return true;
}

static bool read_secret(struct loader *loader, const struct node *name, const struct node *node) {
    struct written_secret written = {0};
    if (!slice_is_word(slice_of(name->text), "-_./"))
        return reject(loader, name, "a secret's name may have only letters, digits and - _ . /");
    if (node->kind != NODE_MAPPING || node->children.count != 2 ||
        !(mapping_find(node, "env") || mapping_find(node, "user")))
        return reject(
            loader, node,
            "a project's secret is {env: VARIABLE}, or {user: NAME} for one in the user's own policy, "
            "which is the place for a file, a command or a store");
    if (!read_mapping(loader, node, "a project's secret", secret_keys, &written))
        return false;
    const char *full_name = secret_full_name(loader, name->text);
    if (written.users_name)
        return borrow_secret(loader, full_name, written.users_name);
    struct secret *secret = secret_add(loader, full_name);
    secret->kind = SECRET_ENV;
    secret->variables = written.variables;
    secret->place = name->place;
    return true;
}

bool read_project_secrets(struct loader *loader, const struct node *node, void *unused) {
    if (node->kind != NODE_MAPPING && node->kind != NODE_EMPTY)
        return reject(loader, node, "secrets must be a mapping of `name: {env: VARIABLE}`");
    bool is_read = true;
    for (size_t i = 0; i < node->children.count; i += 2)
        is_read &=
            keep_going(loader, read_secret(loader, node->children.items[i], node->children.items[i + 1]));
    return is_read;
}

bool project_check_meter(struct loader *loader, const struct node *node, const struct written_rule *written) {
    if (!written->rule.meter)
        return true;
    const char *url = written->url ? written->url->text : "";
    struct rule rule = {
        .url = arena_format(&loader->scratch, "%s%s", strstr(url, "://") ? "" : "https://", url)};
    struct rule_url parsed;
    return (written->rule.meter != METER_NONE &&
            !rule_url_parse(&loader->scratch, &rule, RULE_ALLOW, &parsed) && !parsed.is_wildcard &&
            meter_for(METER_UNSET, &parsed.url.origin.host) <= METER_NONE) ||
           reject(loader, node,
                  "a project cannot change how calls are counted; its `meter` can only name the API of one "
                  "host that has none");
}

/* A key that a later release adds is refused until it is listed here, and grants.c shows it. */
static bool check_sandbox_key(struct loader *loader, const struct node *key) {
    static const char *const permitted[] = {
        "ro",         "rw",      "copy",   "env",     "hide",       "commands", "image",     "timeout",
        "idle",       "memory",  "cpus",   "pids",    "open_files", "tmp_size", "root_size", "max_output",
        "max_tokens", "max_usd", "noexec", "runtime", "ssh",        "socket"};
    for (size_t i = 0; i < COUNT_OF(permitted); i++)
        if (strcmp(key->text, permitted[i]) == 0)
            return true;
    return reject(loader, key, "a project cannot set sandbox.%s; only the user's own policy and flags can",
                  key->text);
}

static bool pin_path(struct loader *loader, const struct node *node, const char **path) {
    const char *written = *path;
    *path = path_tidy(loader->arena, written, true);
    return (!strstr(written, ":/") && !strstr(*path, ":/")) ||
           reject(loader, node, "a project's mount or socket stays at its own path, so it takes no :INSIDE");
}

/* The launcher wants each path as the user saw it, so that it can refuse one that leads through a link. */
static bool move_mounts(struct loader *loader, const struct node *node, struct sandbox_settings *settings) {
    static const enum setting_list kinds[] = {SETTING_WRITABLE, SETTING_COPIED, SETTING_READ_ONLY};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        vector_each (path, &settings->lists[kinds[i]]) {
            if (!pin_path(loader, node, path))
                return false;
            if (kinds[i] == SETTING_READ_ONLY && loader->layer.use == USE_RESTRICTIONS)
                vector_push(loader->arena, &settings->lists[SETTING_LAPSED_READ_ONLY], *path);
            vector_push(loader->arena, &settings->lists[SETTING_PROJECT_MOUNTS],
                        project_mount_format(loader->arena, kinds[i], *path));
        }
        settings->lists[kinds[i]] = (string_vector){0};
    }
    return true;
}

/* With its transport spelt out, the name cannot stand for one of the user's files, engines or snapshots. */
static bool pin_to_registry(struct loader *loader, const struct node *node, const char **image) {
    struct slice name = slice_of(node->text);
    slice_take_prefix(&name, SLICE("docker://"));
    if (strcmp(*image, node->text) != 0 || strstr(name.data, ":/"))
        return reject(loader, node, "a project's image must be in a registry, and no file");
    *image = arena_format(loader->arena, "docker://%s", name.data);
    return true;
}

/* Either would let the project choose which programs the names in the user's `commands` stand for. */
static bool check_commands_stay(struct loader *loader, const struct node *node,
                                const struct sandbox_settings *settings) {
    bool chooses = settings->lists[SETTING_IMAGE].count;
    vector_each (variable, &settings->lists[SETTING_VARIABLES])
        chooses |= strncmp(*variable, "PATH=", strlen("PATH=")) == 0;
    return !chooses || loader->layer.use != USE_ALL ||
           !loader->profile->sandbox.lists[SETTING_COMMANDS].count ||
           reject(loader, node,
                  "your own policy has `commands`, so a project can set neither `image` nor PATH");
}

bool read_project_sandbox(struct loader *loader, const struct node *node, void *slot) {
    struct sandbox_settings *settings = slot;
    if (!read_sandbox(loader, node, settings))
        return false;
    for (size_t i = 0; i < node->children.count; i += 2)
        if (!check_sandbox_key(loader, node->children.items[i]))
            return false;
    if ((settings->lists[SETTING_IMAGE].count &&
         !pin_to_registry(loader, mapping_find(node, "image"), settings->lists[SETTING_IMAGE].items)) ||
        !check_commands_stay(loader, node, settings) || !move_mounts(loader, node, settings))
        return false;
    vector_each (path, &settings->lists[SETTING_SOCKETS])
        if (!pin_path(loader, node, path))
            return false;
    if (loader->layer.use != USE_RESTRICTIONS) {
        drop_yielding_ssh_targets(loader, node, &settings->lists[SETTING_SSH]);
        return true;
    }
    for (enum setting_list which = 0; which < SETTING_LIST_COUNT; which++)
        if (which != SETTING_HIDDEN && which != SETTING_COMMANDS && which != SETTING_LAPSED_READ_ONLY)
            settings->lists[which] = (string_vector){0};
    for (enum amount which = 0; which < AMOUNT_COUNT; which++)
        if (settings->amounts[which] == UNLIMITED)
            settings->amounts[which] = 0;
    return true;
}
