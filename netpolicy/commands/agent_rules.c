#include "netpolicy/commands/agent_rules.h"

#include "base/folder.h"
#include "conf/model/locations.h"
#include "conf/presets/key_origin.h"
#include "netpolicy/agent/downloads.h"
#include "netpolicy/values/json.h"

#include <fcntl.h>

static bool has_rules(struct arena *arena, const struct request *request) {
    bool has_any = request->launch.policy_path || request->source.preset_flags.count ||
                   request->source.allow_flags.count;
    string_vector policies = location_policies(arena);
    vector_each (policy, &policies)
        has_any |= folder_has(AT_FDCWD, *policy);
    return has_any;
}

/* The user did not name a provider, so the project's .env is not searched for its key. If none has a key, the
 * user's own rules may still lead to a model. */
static bool add_providers(struct arena *arena, struct request *request, const struct agent *agent,
                          struct error *error) {
    AUTO_BUFFER struct buffer ways = {0};
    vector_each (provider, &agent->providers) {
        struct key_origin key = preset_key_origin(arena, &(struct policy_source){0}, *provider, true);
        if (key.where)
            vector_push(arena, &request->source.preset_flags, *provider);
        if (key.ways.count)
            buffer_append_format(&ways, "%s; ", key.ways.items[0]);
    }
    return !agent->providers.count || has_rules(arena, request) ||
           fail(error,
                "%s has no key for a model: %sadd `--preset %s` to have .env searched too; or give such a "
                "preset a `secret` in your policy",
                agent->name, buffer_string(&ways), agent->providers.items[0]);
}

static void add_layer(struct arena *arena, struct policy_source *source, const struct agent *agent,
                      struct value *policy) {
    struct value *written =
        agent->allow && agent->allow->kind != NODE_EMPTY ? value_from_node(arena, agent->allow) : NULL;
    struct value *rules = value_ensure(arena, policy, "allow", VALUE_LIST);
    if (written && written->kind != VALUE_LIST)
        value_add(arena, rules, NULL, written);
    for (size_t i = 0; written && written->kind == VALUE_LIST && i < written->items.count; i++)
        value_add(arena, rules, NULL, written->items.items[i]);
    vector_each (url, &agent->quiet)
        value_add(arena, value_ensure(arena, policy, "quiet", VALUE_LIST), NULL,
                  value_new(arena, VALUE_TEXT, *url));

    AUTO_BUFFER struct buffer text = {0};
    value_write_json(policy, &text);
    policy_source_add_layer(
        arena, source,
        (struct policy_layer){.name = arena_format(arena, "the rules for %s", agent->name),
                              .text = buffer_slice(&text),
                              .kind = LAYER_AGENT});
}

bool agent_rules_add(struct request *request, const struct import *import, struct error *error) {
    struct arena *arena = import->arena;
    struct policy_source *source = &request->source;
    string_vector for_project = downloads_for_project(arena, import->project);
    string_vector for_agent = strings_concatenate(arena, &import->agent->downloads, &import->downloads);
    source->preset_flags = strings_concatenate(arena, &source->preset_flags, &import->agent->presets);
    source->optional_presets = strings_concatenate(arena, &for_project, &for_agent);
    add_layer(arena, source, import->agent, import->policy);
    return add_providers(arena, request, import->agent, error);
}

/* The proxy's own message names a flag that the user never typed. */
void agent_rules_explain(const struct request *request, const struct agent *agent, struct error *error) {
    struct arena *arena = request->launch.arena;
    vector_each (preset, &agent->presets) {
        if (!strstr(error->text, arena_format(arena, "--preset %s needs its key", *preset)))
            continue;
        struct key_origin key = preset_key_origin(arena, &request->source, *preset, true);
        if (key.where || key.problem)
            return;
        vector_each (way, &key.ways)
            log_line("%s %s", way == key.ways.items ? "to give a key," : "or", *way);
        error_set(error, "%s has no key", agent->name);
    }
}
