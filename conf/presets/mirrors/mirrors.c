#include "conf/presets/mirrors/mirrors.h"

#include "conf/loading/findings.h"
#include "conf/loading/secret_names.h"
#include "conf/presets/mirrors/apt.h"
#include "conf/presets/mirrors/conda.h"
#include "conf/presets/mirrors/npm.h"

static void add_token(struct loader *loader, struct slice key, struct slice source, struct mirror *mirror) {
    const char *name = arena_format(&loader->scratch, "npmrc:%.*s", SLICE_ARGS(key));
    if (!strstr(name, ":_authToken"))
        mirror->auth = (struct auth){.type = AUTH_HEADER, .name = "Authorization", .prefix = "Basic "};
    if ((mirror->secret = table_get(&loader->policy->secrets_by_name, NULL, slice_of(name))))
        return;
    struct secret *secret = mirror->secret = secret_add(loader, name);
    if (slice_take_prefix(&source, SLICE("$"))) {
        secret->kind = SECRET_ENV;
        vector_push(loader->arena, &secret->variables, arena_copy(loader->arena, source.data, source.length));
    } else {
        secret->kind = SECRET_NPMRC;
        secret->file = arena_copy(loader->arena, source.data, source.length);
        secret->field = arena_copy(loader->arena, key.data, key.length);
    }
}

bool mirrors_find(struct loader *loader, const char *tool, mirror_vector *mirrors) {
    static const struct {
        const char *tool;
        finder *find;
    } finders[] = {{"npm", npm_find_mirrors}, {"apt", apt_find_mirrors}, {"conda", conda_find_mirrors}};
    string_vector found = {0};
    for (size_t i = 0; i < COUNT_OF(finders); i++)
        if (strcmp(tool, finders[i].tool) == 0 && !findings_get(loader, tool, finders[i].find, NULL, &found))
            return fail_within(loader->error, "cannot tell where %s downloads from", tool);

    AUTO_TABLE struct table seen = {0};
    vector_each (finding, &found) {
        struct slice rest = slice_of(*finding);
        struct slice url = slice_take_until(&rest, '\n');
        struct slice key = slice_take_until(&rest, '\n');
        if (table_get(&seen, NULL, url))
            continue;
        table_put(&seen, NULL, url, loader);
        struct mirror mirror = {.url = arena_copy(&loader->scratch, url.data, url.length)};
        if (key.length)
            add_token(loader, key, rest, &mirror);
        vector_push(&loader->scratch, mirrors, mirror);
    }
    return true;
}
