#include "conf/loading/vault.h"

#include "conf/loading/values.h"

#define KUBERNETES_JWT "/var/run/secrets/kubernetes.io/serviceaccount/token"

static const struct key approle_keys[] = {
    {"role_id", read_text, offsetof(struct vault_login, role)},
    {"secret_id_file", read_path, offsetof(struct vault_login, proof_file)},
    {"mount", read_text, offsetof(struct vault_login, mount)},
    {0},
};

static const struct key jwt_keys[] = {
    {"role", read_text, offsetof(struct vault_login, role)},
    {"jwt_file", read_path, offsetof(struct vault_login, proof_file)},
    {"mount", read_text, offsetof(struct vault_login, mount)},
    {0},
};

static bool read_login(struct loader *loader, const struct node *node, struct vault_login defaults,
                       struct vault_settings *vault) {
    const struct key *keys = defaults.method == LOGIN_APPROLE ? approle_keys : jwt_keys;
    if (vault->login.method || vault->token_file)
        return reject(loader, node, "vault takes only one of token_file, approle, kubernetes and jwt");
    vault->login = defaults;
    if (!read_mapping(loader, node, defaults.mount, keys, &vault->login))
        return false;
    if (!vault->login.role)
        return reject(loader, node, "%s needs `%s`", defaults.mount, keys[0].name);
    return vault->login.proof_file || keys == approle_keys ||
           reject(loader, node, "%s needs `jwt_file`", defaults.mount);
}

static bool read_approle(struct loader *loader, const struct node *node, void *vault) {
    return read_login(loader, node, (struct vault_login){.method = LOGIN_APPROLE, .mount = "approle"}, vault);
}

static bool read_kubernetes(struct loader *loader, const struct node *node, void *vault) {
    return read_login(
        loader, node,
        (struct vault_login){.method = LOGIN_JWT, .mount = "kubernetes", .proof_file = KUBERNETES_JWT},
        vault);
}

static bool read_jwt(struct loader *loader, const struct node *node, void *vault) {
    return read_login(loader, node, (struct vault_login){.method = LOGIN_JWT, .mount = "jwt"}, vault);
}

static const struct key vault_keys[] = {
    {"address", read_url, offsetof(struct vault_settings, address)},
    {"namespace", read_text, offsetof(struct vault_settings, namespace)},
    {"token_file", read_path, offsetof(struct vault_settings, token_file)},
    {"approle", read_approle, 0, MAPPING_OF(approle_keys)},
    {"kubernetes", read_kubernetes, 0, MAPPING_OF(jwt_keys)},
    {"jwt", read_jwt, 0, MAPPING_OF(jwt_keys)},
    {"ca", read_path, offsetof(struct vault_settings, ca)},
    {"client_certificate", read_path, offsetof(struct vault_settings, client_certificate)},
    {"client_key", read_path, offsetof(struct vault_settings, client_key)},
    {"server_name", read_text, offsetof(struct vault_settings, server_name)},
    {0},
};
const struct shape vault_shape = {SHAPE_MAPPING, vault_keys};

bool read_vault(struct loader *loader, const struct node *node, void *slot) {
    ((struct vault_settings *)slot)->identity = node_as_json(loader->arena, node);
    return read_mapping(loader, node, "vault", vault_keys, slot);
}
