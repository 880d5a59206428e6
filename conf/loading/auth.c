#include "conf/loading/auth.h"

#include "conf/loading/secret_names.h"
#include "conf/loading/values.h"

enum {
    AUTH_TEXT_LIMIT = 256
};

static const char *const auth_types[] = {
    [AUTH_BEARER] = "bearer", [AUTH_HEADER] = "header", [AUTH_BASIC] = "basic",
    [AUTH_QUERY] = "query",   [AUTH_SIGV4] = "sigv4",   NULL};

static bool read_auth_type(struct loader *loader, const struct node *node, void *slot) {
    size_t index = 0;
    if (!read_choice(loader, node, auth_types, &index))
        return false;
    *(enum auth_type *)slot = (enum auth_type)index;
    return true;
}

/* The text ends up in a request's head, so it may have no control character. It may be empty. */
static bool read_auth_text(struct loader *loader, const struct node *node, void *slot) {
    if (node->kind != NODE_TEXT)
        return expect_text(loader, node);
    size_t length = strlen(node->text);
    for (size_t i = 0; i < length; i++)
        if (ascii_is_control(node->text[i]) || i == AUTH_TEXT_LIMIT)
            return reject(loader, node, "the value has a control character, or more than %d characters",
                          AUTH_TEXT_LIMIT);
    *(const char **)slot = arena_copy(loader->arena, node->text, length);
    return true;
}

static bool read_scope(struct loader *loader, const struct node *node, void *slot) {
    return read_auth_text(loader, node, slot) &&
           (slice_is_word(slice_of(node->text), "-_") ||
            reject(loader, node, "'%s' is not the name of a region or a service", node->text));
}

static bool read_field_name(struct loader *loader, const struct node *node, void *slot) {
    return read_auth_text(loader, node, slot) &&
           (slice_is_word(slice_of(node->text), "-_.") ||
            reject(loader, node, "a field's name may have only letters, digits and - _ ."));
}

static bool add_field_name(struct loader *loader, const struct node *node, void *slot) {
    const char **names = slot;
    const char *name = "";
    if (!read_field_name(loader, node, &name))
        return false;
    if (*names && strlen(*names) + strlen(name) >= AUTH_TEXT_LIMIT)
        return reject(loader, node, "the names have more than %d characters together", AUTH_TEXT_LIMIT);
    *names = *names ? arena_format(loader->arena, "%s %s", *names, name) : name;
    return true;
}

static bool read_field_names(struct loader *loader, const struct node *node, void *slot) {
    return read_each(loader, node, add_field_name, slot);
}

static bool is_reserved_header(const char *name) {
    static const char *const reserved[] = {
        "host",    "content-length", "transfer-encoding", "connection",       "keep-alive", "te", "trailer",
        "upgrade", "expect",         "accept-encoding",   "content-encoding",
    };
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (slice_equals_any_case(slice_of(name), slice_of(reserved[i])))
            return true;
    return false;
}

static const char *auth_problem(const struct auth *auth) {
    bool is_named = auth->type == AUTH_HEADER || auth->type == AUTH_QUERY;
    if (is_named != (auth->name != NULL))
        return is_named ? "this auth type needs `name`" : "`name` goes only with type: header or type: query";
    if ((auth->type == AUTH_BASIC) != (auth->user != NULL))
        return auth->user ? "`user` goes only with type: basic" : "basic auth needs `user`";
    if (auth->prefix && auth->type != AUTH_HEADER)
        return "`prefix` goes only with type: header";
    if (auth->user && strchr(auth->user, ':'))
        return "a Basic user name may not have a colon";
    if (auth->type == AUTH_HEADER && !slice_is_token(slice_of(auth->name)))
        return "`name` is not a valid header name";
    if (auth->type == AUTH_HEADER && is_reserved_header(auth->name))
        return "that header frames the request, and cannot hold a secret";
    if (auth->type == AUTH_QUERY && !slice_is_word(slice_of(auth->name), "-_.~$"))
        return "a query parameter's name may have only letters, digits and - _ . ~ $";
    if (auth->form_field && auth->type != AUTH_BEARER && auth->type != AUTH_HEADER)
        return "`form_field` goes only with type: bearer or type: header";
    return NULL;
}

static const struct key auth_keys[] = {
    {"type", read_auth_type, offsetof(struct auth, type), ONE_OF(auth_types)},
    {"name", read_auth_text, offsetof(struct auth, name)},
    {"prefix", read_auth_text, offsetof(struct auth, prefix)},
    {"user", read_auth_text, offsetof(struct auth, user)},
    {"form_field", read_field_name, offsetof(struct auth, form_field)},
    {"masked_field", read_field_names, offsetof(struct auth, masked_field), &texts_shape},
    {"access_key", read_secret_name, offsetof(struct auth, parts[PART_ACCESS_KEY])},
    {"session_token", read_secret_name, offsetof(struct auth, parts[PART_SESSION_TOKEN])},
    {"region", read_scope, offsetof(struct auth, region)},
    {"service", read_scope, offsetof(struct auth, service)},
    {0},
};
const struct shape auth_shape = {SHAPE_TEXT_OR_MAPPING, auth_keys};

bool read_auth(struct loader *loader, const struct node *node, void *slot) {
    struct auth *auth = slot;
    if (!(node->kind == NODE_TEXT ? read_auth_type(loader, node, &auth->type)
                                  : read_mapping(loader, node, "auth", auth_keys, auth)))
        return false;
    const char *problem = auth_problem(auth);
    if (auth->type != AUTH_SIGV4 &&
        (auth->region || auth->service || auth->parts[PART_ACCESS_KEY] || auth->parts[PART_SESSION_TOKEN]))
        problem = "`access_key`, `session_token`, `region` and `service` go only with type: sigv4";
    return !problem || reject(loader, node, "%s", problem);
}

static const struct key certificate_keys[] = {
    {"certificate", read_secret_name, offsetof(struct auth, parts[PART_SECRET])},
    {"key", read_secret_name, offsetof(struct auth, parts[PART_PRIVATE_KEY])},
    {0},
};
const struct shape certificate_shape = {SHAPE_TEXT_OR_MAPPING, certificate_keys};

bool read_client_certificate(struct loader *loader, const struct node *node, void *slot) {
    struct auth auth = {.type = AUTH_CERTIFICATE};
    if (!(node->kind == NODE_TEXT
              ? read_secret_name(loader, node, auth.parts)
              : read_mapping(loader, node, "client_certificate", certificate_keys, &auth)))
        return false;
    if (!auth.parts[PART_SECRET])
        return reject(loader, node, "client_certificate needs `certificate`, the name of a secret");
    *(const struct credential **)slot = credential_intern(loader, auth.parts[PART_SECRET], &auth);
    return true;
}

static const char *or_empty(const char *text) {
    return text ? text : "";
}

const struct credential *credential_intern(struct loader *loader, struct secret *secret,
                                           const struct auth *auth) {
    struct auth complete = *auth;
    complete.name = auth->name ? auth->name : "Authorization";
    complete.prefix = or_empty(auth->prefix);
    complete.user = or_empty(auth->user);
    complete.parts[PART_SECRET] = secret;
    AUTO_FREE char *key = memory_format(
        "%d\n%s\n%s\n%s\n%s\n%s\n%s\n%s\n%p %p %p", complete.type, complete.name, complete.prefix,
        complete.user, or_empty(complete.region), or_empty(complete.service), or_empty(complete.form_field),
        or_empty(complete.masked_field), (void *)complete.parts[PART_ACCESS_KEY],
        (void *)complete.parts[PART_SESSION_TOKEN], (const void *)complete.limits);
    struct credential *credential = table_get(&loader->seen, secret, slice_of(key));
    if (credential)
        return credential;
    credential = arena_new(loader->arena, sizeof *credential);
    *credential =
        (struct credential){.index = loader->policy->credentials.count, .secret = secret, .auth = complete};
    for (size_t i = 0; i < PART_COUNT; i++) {
        struct secret *part = complete.parts[i];
        if (!part)
            continue;
        part->is_used = part->is_for_worker = true;
        *(complete.type == AUTH_CERTIFICATE ? &part->is_document : &part->is_sent) = true;
        part->goes_in_header |=
            complete.type == AUTH_BEARER || complete.type == AUTH_HEADER || complete.type == AUTH_SIGV4;
    }
    vector_push(loader->arena, &loader->policy->credentials, credential);
    table_put(&loader->seen, secret, slice_of(key), credential);
    return credential;
}
