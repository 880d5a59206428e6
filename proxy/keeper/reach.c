#include "proxy/keeper/reach.h"

#include "base/control.h"
#include "conf/model/locations.h"

#include <stdlib.h>

enum {
    LINE_LIMIT = 100 /* of each kind, so that all fit in one message */
};

static struct slice host_of(const struct rule *rule) {
    const char *after_scheme = strstr(rule->url, "://");
    struct slice rest = slice_of(after_scheme ? after_scheme + strlen("://") : rule->url);
    return slice_first(slice_take_until(&rest, '/'), HOST_LIMIT);
}

/* Where the key comes from. */
static const char *source_of(struct arena *arena, const struct rule *rule) {
    const struct secret *secrets[RULE_SECRET_LIMIT];
    const struct secret *secret = rule_list_secrets(rule, secrets) ? secrets[0] : NULL;
    if (!secret)
        return "";
    if (!rule->has_found_key) /* without the layer's name in front */
        return strchr(secret->name, ':') ? strchr(secret->name, ':') + 1 : secret->name;
    if (secret->file)
        return location_shorten(arena, secret->file);
    vector_each (variable, &secret->variables)
        if (slice_of(getenv(*variable)).length)
            return arena_format(arena, "$%s", *variable);
    return secret->command.count ? secret->command.items[0] : "no key";
}

/* A preset's hosts without a key can be dozens, so its name stands for them. */
static void describe_kind(const struct profile *profile, enum reach_kind kind, struct table *seen,
                          struct buffer *out) {
    AUTO_ARENA struct arena arena = {0};
    const char *last_source = "";
    size_t count = 0;
    vector_each (each, &profile->allow) {
        const struct rule *rule = *each;
        bool has_key = rule->credential || rule->certificate;
        if (has_key != (kind == REACH_WITH_KEY) || count == LINE_LIMIT ||
            table_get(seen, NULL, host_of(rule)))
            continue;
        if (has_key && rule->preset)
            table_add(seen, out, slice_of(rule->preset), seen);
        bool is_named = rule->preset && !has_key;
        struct slice label = is_named ? slice_of(rule->preset) : host_of(rule);
        if (!table_add(seen, is_named ? profile : NULL, label, seen))
            continue;
        const char *source = has_key                       ? source_of(&arena, rule)
                             : !is_named                   ? ""
                             : table_get(seen, out, label) ? "its other hosts"
                                                           : "preset";
        buffer_append_format(out, "%c%.*s", kind, SLICE_ARGS(label));
        if (source[0] && strcmp(source, last_source) != 0)
            buffer_append_format(out, " (%.100s)", source);
        buffer_append_byte(out, '\n');
        last_source = has_key ? source : "";
        count++;
    }
}

void reach_describe(const struct profile *profile, struct buffer *out) {
    AUTO_TABLE struct table seen = {0};
    describe_kind(profile, REACH_WITH_KEY, &seen, out);
    describe_kind(profile, REACH_WITHOUT_KEY, &seen, out);
    if (profile->learn_rule || profile->asks_about_unlisted)
        buffer_append_format(out, "%c%s\n", REACH_OTHERS,
                             profile->learn_rule ? "any public host" : "you are asked about other hosts");
}
