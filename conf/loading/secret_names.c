#include "conf/loading/secret_names.h"

#include "conf/loading/values.h"

#include <stdlib.h>

struct secret *secret_add(struct loader *loader, const char *name) {
    struct secret *secret = arena_new(loader->arena, sizeof *secret);
    secret->name = secret->quota.key = arena_copy(loader->arena, name, strlen(name));
    vector_push(loader->arena, &loader->policy->secrets, secret);
    table_put(&loader->policy->secrets_by_name, NULL, slice_of(name), secret);
    return secret;
}

const char *secret_full_name(struct loader *loader, const char *name) {
    static const char *const prefixes[] = {
        [LAYER_USER] = "", [LAYER_PROJECT] = "project:", [LAYER_AGENT] = "agent:", [LAYER_FLAGS] = ""};
    return arena_format(&loader->scratch, "%s%s", prefixes[loader->layer.kind], name);
}

bool read_secret_name(struct loader *loader, const struct node *node, void *slot) {
    struct secret **secret = slot;
    if (!expect_text(loader, node))
        return false;
    if ((*secret = table_get(&loader->policy->secrets_by_name, NULL,
                             slice_of(secret_full_name(loader, node->text)))))
        return true;
    const char **names = memory_new((loader->policy->secrets.count + 1) * sizeof *names);
    struct slice prefix = slice_of(secret_full_name(loader, ""));
    size_t count = 0;
    vector_each (other, &loader->policy->secrets) {
        struct slice name = slice_of((*other)->name);
        if (slice_take_prefix(&name, prefix))
            names[count++] = name.data;
    }
    const char *advice = suggest(loader, node->text, names);
    free(names);
    /* The error does not quote a long name, which may be the secret itself, put here by mistake. */
    return reject(loader, node, "there is no secret named '%s' under `secrets`%s",
                  strlen(node->text) < 32 || advice[0] ? node->text : "...", advice);
}
