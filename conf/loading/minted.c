#include "conf/loading/minted.h"

#include "conf/loading/secret_names.h"
#include "conf/loading/values.h"

#define MINTING(member) offsetof(struct secret, minting.member)
#define INPUT(which) offsetof(struct secret, inputs[which])

static const char *const client_auths[] = {"basic", "body", NULL};

static bool read_token_url(struct loader *loader, const struct node *node, void *slot) {
    struct url url;
    return read_url(loader, node, slot) && !url_parse(slice_of(node->text), &url) &&
           (url.origin.scheme == SCHEME_HTTPS || host_is_local(&url.origin.host) ||
            reject(loader, node, "secrets are sent there, so it must be https://, or on this machine"));
}

static bool read_input(struct loader *loader, const struct node *node, void *slot) {
    struct secret *input = NULL;
    if (!read_secret_name(loader, node, &input))
        return false;
    input->is_used = true;
    *(const struct secret **)slot = input;
    return true;
}

static bool read_document_input(struct loader *loader, const struct node *node, void *slot) {
    return read_input(loader, node, slot) && ((*(struct secret **)slot)->is_document = true);
}

static bool read_client_auth(struct loader *loader, const struct node *node, void *slot) {
    size_t index = 0;
    bool is_read = read_choice(loader, node, client_auths, &index);
    *(bool *)slot = index == 1;
    return is_read;
}

static bool read_parameters(struct loader *loader, const struct node *node, void *slot) {
    if (node->kind != NODE_MAPPING)
        return reject(loader, node, "expected a mapping of `name: value`");
    for (size_t i = 0; i < node->children.count; i += 2) {
        if (!expect_text(loader, node->children.items[i + 1]))
            return false;
        vector_push(loader->arena, (string_vector *)slot,
                    arena_format(loader->arena, "%s=%s", node->children.items[i]->text,
                                 node->children.items[i + 1]->text));
    }
    return true;
}

static const struct key oauth2_keys[] = {
    {"token_url", read_token_url, MINTING(url)},
    {"client_id", read_text, MINTING(client)},
    {"client_secret", read_input, INPUT(INPUT_KEY)},
    {"refresh_token", read_input, INPUT(INPUT_REFRESH_TOKEN)},
    {"scopes", read_texts, MINTING(scopes), &texts_shape},
    {"client_auth", read_client_auth, MINTING(sends_secret_in_body), ONE_OF(client_auths)},
    {"parameters", read_parameters, MINTING(parameters), &named_texts_shape},
    {0},
};
const struct shape oauth2_shape = {SHAPE_MAPPING, oauth2_keys};

bool read_oauth2(struct loader *loader, const struct node *node, void *slot) {
    struct secret *secret = slot;
    secret->kind = SECRET_OAUTH2;
    return read_mapping(loader, node, "oauth2", oauth2_keys, secret) &&
           ((secret->minting.url && secret->minting.client &&
             (secret->inputs[INPUT_KEY] || secret->inputs[INPUT_REFRESH_TOKEN])) ||
            reject(loader, node,
                   "oauth2 needs `token_url`, `client_id`, and `client_secret` or `refresh_token`"));
}

static const struct key google_keys[] = {
    {"key", read_document_input, INPUT(INPUT_KEY)},
    {"scopes", read_texts, MINTING(scopes), &texts_shape},
    {"subject", read_text, MINTING(subject)},
    {0},
};
const struct shape google_shape = {SHAPE_MAPPING, google_keys};

bool read_google(struct loader *loader, const struct node *node, void *slot) {
    struct secret *secret = slot;
    secret->kind = SECRET_GOOGLE;
    return read_mapping(loader, node, "google", google_keys, secret) &&
           ((secret->inputs[INPUT_KEY] && secret->minting.scopes.count) ||
            reject(loader, node,
                   "google needs `key`, the secret that is the service account's JSON file, and `scopes`"));
}

static bool read_installation(struct loader *loader, const struct node *node, void *slot) {
    uint64_t number = 0;
    return read_text(loader, node, slot) && (slice_to_number(slice_of(node->text), INT64_MAX, &number) ||
                                             reject(loader, node, "'%s' is not a number", node->text));
}

/* An empty list is an error, since GitHub takes it to mean all repositories. */
static bool read_repositories(struct loader *loader, const struct node *node, void *slot) {
    string_vector *names = slot;
    if (!read_texts(loader, node, names))
        return false;
    vector_each (name, names) /* GitHub wants the name without its owner, which the installation implies */
        *name = strchr(*name, '/') ? strchr(*name, '/') + 1 : *name;
    return names->count ||
           reject(loader, node, "repositories is empty; name some, or leave it out to mean all");
}

static bool read_permissions(struct loader *loader, const struct node *node, void *slot) {
    return read_parameters(loader, node, slot) &&
           (node->children.count ||
            reject(loader, node, "permissions is empty; name some, or leave it out to mean all"));
}

static const struct key github_app_keys[] = {
    {"app_id", read_text, MINTING(client)},
    {"installation_id", read_installation, MINTING(installation)},
    {"private_key", read_document_input, INPUT(INPUT_KEY)},
    {"repositories", read_repositories, MINTING(scopes), &texts_shape},
    {"permissions", read_permissions, MINTING(parameters), &named_texts_shape},
    {"api_url", read_token_url, MINTING(url)},
    {0},
};
const struct shape github_app_shape = {SHAPE_MAPPING, github_app_keys};

bool read_github_app(struct loader *loader, const struct node *node, void *slot) {
    struct secret *secret = slot;
    secret->kind = SECRET_GITHUB_APP;
    secret->minting.url = "https://api.github.com";
    return read_mapping(loader, node, "github_app", github_app_keys, secret) &&
           ((secret->minting.client && secret->minting.installation && secret->inputs[INPUT_KEY]) ||
            reject(loader, node, "github_app needs `app_id`, `installation_id` and `private_key`"));
}
