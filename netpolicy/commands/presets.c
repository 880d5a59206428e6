#include "base/json_writer.h"
#include "base/spelling.h"
#include "conf/presets/description.h"
#include "conf/presets/key_origin.h"
#include "netpolicy/commands/commands.h"
#include "netpolicy/survey/key_files.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    LINE_WIDTH = 100
};

static bool is_set(const char *variable) {
    return slice_of(getenv(variable)).length > 0;
}

static struct key_origin find_key(struct arena *arena, const struct preset_description *preset) {
    static struct policy_source source;
    key_files_offer(arena, &source);
    return preset_key_origin(arena, &source, preset->name, true);
}

static const char *usage_of(struct arena *arena, const struct preset_description *preset) {
    return arena_format(arena, "netpolicy run --preset %s -- COMMAND", preset->name);
}

static const char *policy_rule(struct arena *arena, const struct preset_description *preset,
                               const char *narrowing) {
    return arena_format(arena, "{ preset: %s, %s }", preset->name, narrowing);
}

/* As JSON. */

static void write_variables(struct json_writer *json, const string_vector *variables, const char *role) {
    vector_each (variable, variables) {
        json_begin_object(json);
        json_write_string(JSON_KEY(json, "name"), *variable);
        json_write_string(JSON_KEY(json, "role"), role);
        json_write_boolean(JSON_KEY(json, "set"), is_set(*variable));
        json_end_object(json);
    }
}

static void write_summary(struct arena *arena, struct json_writer *json,
                          const struct preset_description *preset) {
    struct key_origin origin = find_key(arena, preset);
    json_write_string(JSON_KEY(json, "name"), preset->name);
    json_write_string(JSON_KEY(json, "about"), preset->about);
    json_write_boolean(JSON_KEY(json, "needs_key"), preset->keys.count && !preset->is_public);
    json_write_boolean(JSON_KEY(json, "key_set"), origin.where != NULL);
    json_write_string(JSON_KEY(json, "key_from"), origin.where);
    json_write_string(JSON_KEY(json, "key_problem"), origin.problem);
    json_write_strings(JSON_KEY(json, "key_ways"), &origin.ways);
    json_begin_array(JSON_KEY(json, "variables"));
    vector_each (key, &preset->keys) {
        write_variables(json, &key->variables, "key");
        write_variables(json, &key->also_needs, "required");
        write_variables(json, &key->also_takes, "optional");
    }
    json_end_array(json);
}

static void write_rule(struct json_writer *json, const struct described_rule *rule, bool is_allowed) {
    json_begin_object(json);
    json_write_string(JSON_KEY(json, "url"), rule->url);
    json_write_strings(JSON_KEY(json, "methods"), &rule->methods);
    if (is_allowed)
        json_write_boolean(JSON_KEY(json, "adds_key"), rule->has_key);
    if (rule->mirror_has)
        json_write_string(JSON_KEY(json, "if_mirror_has"), rule->mirror_has);
    json_end_object(json);
}

static void write_preset(struct arena *arena, struct json_writer *json,
                         const struct preset_description *preset) {
    write_summary(arena, json, preset);
    json_write_strings(JSON_KEY(json, "hosts"), &preset->hosts);
    json_write_strings(JSON_KEY(json, "each"), &preset->each);
    json_write_string(JSON_KEY(json, "mirrors_of"), preset->mirror_tool);
    json_write_strings(JSON_KEY(json, "with_image"), &preset->with_image);
    json_begin_array(JSON_KEY(json, "rules"));
    vector_each (rule, &preset->rules)
        write_rule(json, rule, true);
    json_end_array(json);
    json_begin_array(JSON_KEY(json, "login_rules"));
    vector_each (rule, &preset->login_rules)
        write_rule(json, rule, true);
    json_end_array(json);
    json_begin_array(JSON_KEY(json, "withheld"));
    vector_each (rule, &preset->withheld)
        write_rule(json, rule, false);
    json_end_array(json);
    json_write_strings(JSON_KEY(json, "withheld_fields"), &preset->withheld_fields);
    json_begin_array(JSON_KEY(json, "narrowing"));
    vector_each (narrowing, &preset->narrowing)
        json_write_string(json, policy_rule(arena, preset, *narrowing));
    json_end_array(json);
    json_write_string(JSON_KEY(json, "command"), usage_of(arena, preset));
}

/* `preset` is NULL for a summary of each. */
static void print_json(struct arena *arena, const struct preset_description *preset) {
    AUTO_BUFFER struct buffer out = {0};
    struct json_writer json = {&out};
    json_begin_object(&json);
    if (preset) {
        write_preset(arena, &json, preset);
    } else {
        json_begin_array(JSON_KEY(&json, "presets"));
        for (size_t i = 0; i < preset_file_count; i++) {
            struct preset_description each = preset_describe(arena, &preset_files[i]);
            json_begin_object(&json);
            write_summary(arena, &json, &each);
            json_end_object(&json);
        }
        json_end_array(&json);
    }
    json_end_object(&json);
    puts(buffer_string(&out));
}

/* As text. */

static void append_joined(struct buffer *out, const string_vector *words, const char *separator) {
    vector_each (word, words)
        buffer_append_format(out, "%s%s", buffer_length(out) ? separator : "", *word);
}

/* packaging/completion.bash takes the names from the lines that start in lower case. */
static void print_table(struct arena *arena) {
    printf("%-12s %-46s %-4s %s\n", "PRESET", "FOR", "SET", "KEY FROM");
    for (size_t i = 0; i < preset_file_count; i++) {
        struct preset_description preset = preset_describe(arena, &preset_files[i]);
        AUTO_BUFFER struct buffer variables = {0};
        vector_each (key, &preset.keys) {
            append_joined(&variables, &key->variables, " or ");
            append_joined(&variables, &key->also_needs, " and ");
        }
        struct key_origin origin = find_key(arena, &preset);
        const char *state = origin.where ? "yes" : "no";
        bool is_elsewhere = origin.where && origin.where[0] != '$';
        const char *place = is_elsewhere ? origin.where : buffer_string(&variables);
        print_line("%-12s %-46s %-4s %s%s%s", preset.name, preset.about, preset.keys.count ? state : "-",
                   preset.keys.count ? place : "-", preset.is_public ? " (optional)" : "",
                   origin.problem ? arena_format(arena, " (%s)", origin.problem) : "");
    }
    printf("\nFor the hosts and rules of one, run `netpolicy presets NAME`.\n");
}

static void print_wrapped(const string_vector *words) {
    size_t column = 0;
    vector_each (word, words) {
        if (column && column + strlen(*word) + 2 > LINE_WIDTH) {
            putchar('\n');
            column = 0;
        }
        column += (size_t)printf("%s%s%s", column ? " " : "  ", *word,
                                 word + 1 < words->items + words->count ? "," : "\n");
    }
}

static void print_variables(const string_vector *variables, const char *remark) {
    vector_each (variable, variables)
        printf("  %-24s %s%s\n", *variable, is_set(*variable) ? "set" : "not set", remark);
}

static void print_keys(struct arena *arena, const struct preset_description *preset) {
    if (!preset->keys.count) {
        printf("\nIt needs no key.\n");
        if (preset->mirror_tool && strcmp(preset->mirror_tool, "npm") == 0)
            printf("If your .npmrc has a token for a registry, the proxy adds it.\n");
        return;
    }
    bool has_choice = preset->keys.count > 1 || preset->keys.items[0].variables.count > 1;
    printf("\nThe proxy takes the key from%s:\n", has_choice ? " the first of these that is set" : "");
    vector_each (key, &preset->keys) {
        print_variables(&key->variables, "");
        print_variables(&key->also_needs, " (needed with it)");
        print_variables(&key->also_takes, " (optional)");
    }
    struct key_origin origin = find_key(arena, preset);
    printf("Otherwise you can:\n");
    for (size_t i = 1; i < origin.ways.count; i++)
        printf("  - %s\n", origin.ways.items[i]);
    if (origin.where)
        print_line("It finds one in %s.", origin.where);
    else
        print_line("It finds none%s%s.", origin.problem ? ": " : "", origin.problem ? origin.problem : "");
    printf("The sandbox sees only a placeholder.%s\n",
           preset->is_public ? " With no key, it can still read what is public." : "");
}

static void print_rule(const struct described_rule *rule) {
    AUTO_BUFFER struct buffer methods = {0};
    append_joined(&methods, &rule->methods, ",");
    printf("  %-18s %s%s", rule->methods.count ? buffer_string(&methods) : "any method", rule->url,
           rule->has_key ? "  (with the key)" : "");
    if (rule->mirror_has)
        printf("  (if the mirror's URL has %s)", rule->mirror_has);
    putchar('\n');
}

static void print_allowed(const struct preset_description *preset) {
    printf("\nHosts:\n");
    print_wrapped(&preset->hosts);
    if (preset->mirror_tool)
        printf("{mirror} stands for each place that your %s settings download from.\n", preset->mirror_tool);
    if (preset->each.count) {
        printf("{each} stands for each of:\n");
        print_wrapped(&preset->each);
    }
    printf("\nIt allows these URLs and all below them:\n");
    vector_each (rule, &preset->rules)
        print_rule(rule);
    if (preset->login_rules.count)
        printf("With a login in place of an API key, it allows these instead:\n");
    vector_each (rule, &preset->login_rules)
        print_rule(rule);
    if (preset->with_image.count)
        printf("\nAn image keeps its own sources, so with one it also includes these presets:\n");
    print_wrapped(&preset->with_image);
}

static void print_withheld(const struct preset_description *preset) {
    if (preset->withheld.count)
        printf("\nIt withholds these, which could give out a credential or lasting access, unless --allow "
               "names one:\n");
    vector_each (rule, &preset->withheld)
        print_rule(rule);
    if (preset->withheld_fields.count)
        printf("\nIt withholds these GraphQL fields. To allow one, list it under `graphql: { fields: [...] "
               "}`:\n");
    print_wrapped(&preset->withheld_fields);
    if (preset->has_aws_limits)
        printf("\nIt withholds writes to other accounts, and operations that set a policy, pass a role or "
               "send data\n"
               "elsewhere. To allow some, list them under `accounts`, `buckets` or `operations` beside "
               "`preset`.\n");
}

static void print_preset(struct arena *arena, const struct preset_description *preset) {
    printf("%s: %s\n", preset->name, preset->about);
    print_keys(arena, preset);
    print_allowed(preset);
    print_withheld(preset);
    printf("\nTo narrow it, ");
    if (preset->keys.count)
        printf("use --preset %s:read, or ", preset->name);
    printf("put a rule like one of these under `allow` in a policy:\n");
    vector_each (narrowing, &preset->narrowing)
        printf("  - %s\n", policy_rule(arena, preset, *narrowing));
    printf("\nTo use it:\n  %s\n", usage_of(arena, preset));
}

static const struct preset_file *find_file(struct invocation *invocation, const char *name) {
    const struct preset_file *file = preset_file_find(slice_of(name));
    if (!file)
        log_line("there is no preset '%s'%s (`netpolicy presets` lists them)", name,
                 spelling_suggest(&invocation->arena, name, preset_names(&invocation->arena)));
    return file;
}

static int run(struct invocation *invocation) {
    bool is_json = false;
    invocation_parse(invocation, (const struct flag[]){{"json", &is_json}, {0}});
    struct arena *arena = &invocation->arena;
    if (!invocation->argument_count) {
        if (is_json)
            print_json(arena, NULL);
        else
            print_table(arena);
        return EXIT_SUCCESS;
    }
    const struct preset_file *file = find_file(invocation, invocation->arguments[0]);
    if (!file)
        return EXIT_USAGE;
    struct preset_description preset = preset_describe(arena, file);
    if (is_json)
        print_json(arena, &preset);
    else
        print_preset(arena, &preset);
    return EXIT_SUCCESS;
}

const struct command presets_command = {
    .name = "presets",
    .usage = "[NAME] [--json]",
    .summary = "List the built-in rules for common services, or show what one allows",
    .details = "      --json           one JSON object\n\n"
               "It shows where each key is found, and never its value.\n",
    .examples = {{"See which services are built in, and where their keys are found", "netpolicy presets"},
                 {"See what one allows and withholds", "netpolicy presets github"}},
    .run = run,
    .usage_status = EXIT_USAGE,
    .most_operands = 1,
};
