#include "base/file.h"
#include "conf/model/locations.h"
#include "conf/model/policy.h"
#include "conf/presets/description.h"
#include "proxy/commands/commands.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define HEAD                                                                                                 \
    "# What sandboxes may reach, and with which keys. Everything else is refused.\n"                         \
    "# After a change, run `credproxy check`. `credproxy explain GET URL` says what a request would meet.\n" \
    "\n"                                                                                                     \
    "allow:\n"                                                                                               \
    "  # A preset has a service's hosts. The proxy takes the key from the service's usual variable.\n"       \
    "  # Add `access: read` to one for only what reads, as in: - { preset: github, access: read }\n"

#define TAIL                                                                                          \
    "\n"                                                                                              \
    "  # Any other host, with no key or with one of the `secrets` below:\n"                           \
    "  # - https://docs.python.org\n"                                                                 \
    "  # - { url: https://api.example.com/v1, methods: [GET, POST], secret: example, rate: 100/m }\n" \
    "\n"                                                                                              \
    "# Where other keys come from. No value is ever written here.\n"                                  \
    "# secrets:\n"                                                                                    \
    "#   example: { file: example.token }   # or env, command, vault, oauth2, google, github_app\n"   \
    "\n"                                                                                              \
    "# A deny rule always wins.\n"                                                                    \
    "# deny:\n"                                                                                       \
    "#   - https://api.github.com/repos/*/*/keys\n"                                                   \
    "\n"                                                                                              \
    "# sandbox: { timeout: 30m, memory: 4G }\n"                                                       \
    "\n"                                                                                              \
    "# `credproxy check` runs these.\n"                                                               \
    "# tests:\n"                                                                                      \
    "#   - { request: GET https://example.com/, expect: deny }\n"

static const char *find_set_variable(const struct preset_description *preset) {
    vector_each (key, &preset->keys)
        vector_each (name, &key->variables)
            if (slice_of(getenv(*name)).length)
                return *name;
    return NULL;
}

static bool is_named(const struct invocation *invocation, const char *name) {
    for (int i = 0; i < invocation->argument_count; i++)
        if (strcmp(invocation->arguments[i], name) == 0)
            return true;
    return false;
}

static void check_names(const struct invocation *invocation) {
    AUTO_BUFFER struct buffer names = {0};
    for (size_t i = 0; i < preset_file_count; i++)
        buffer_append_format(&names, " %s", preset_files[i].name);
    for (int i = 0; i < invocation->argument_count; i++) {
        bool is_known = false;
        for (size_t j = 0; j < preset_file_count; j++)
            is_known |= strcmp(preset_files[j].name, invocation->arguments[i]) == 0;
        if (!is_known)
            invocation_reject(invocation, "there is no preset '%s'; there are%s", invocation->arguments[i],
                              buffer_string(&names));
    }
}

/* An agent's preset takes the same variable as its service's, and allows more hosts. So it is chosen only by
 * name. */
static bool is_for_an_agent(const char *name) {
    return strcmp(name, "claude-code") == 0 || strcmp(name, "codex") == 0;
}

static void compose(struct invocation *invocation, struct buffer *text, struct buffer *chosen) {
    AUTO_BUFFER struct buffer others = {0};
    check_names(invocation);
    buffer_append(text, SLICE(HEAD));
    for (size_t i = 0; i < preset_file_count; i++) {
        struct preset_description preset = preset_describe(&invocation->arena, &preset_files[i]);
        const char *variable = find_set_variable(&preset);
        bool is_chosen = invocation->argument_count ? is_named(invocation, preset.name)
                                                    : variable && !is_for_an_agent(preset.name);
        variable = variable || !preset.keys.count ? variable : preset.keys.items[0].variables.items[0];
        buffer_append_format(is_chosen ? text : &others, "  %s- preset: %-*s # %s%s%s\n",
                             is_chosen ? "" : "# ", is_chosen ? 14 : 12, preset.name, preset.about,
                             variable ? "; " : "", variable ? variable : "");
        if (is_chosen)
            buffer_append_format(chosen, "%s%s", buffer_length(chosen) ? ", " : "", preset.name);
    }
    buffer_append(text, buffer_slice(&others));
    buffer_append(text, SLICE(TAIL));
}

static int run(struct invocation *invocation) {
    bool prints = false;
    invocation_parse(invocation, (const struct flag[]){{"print", &prints}, {0}});
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer chosen = {0};
    compose(invocation, &text, &chosen);
    if (prints) {
        fputs(buffer_string(&text), stdout);
        return EXIT_SUCCESS;
    }
    const char *given = invocation->policy_path;
    const char *path = path_absolute(&invocation->arena, NULL,
                                     given ? given : location_policies(&invocation->arena).items[0]);
    struct error error;
    if (!(lstat(path, &(struct stat){0}) < 0 ||
          fail(&error, "%s exists; move it away, name another file with -c, or use --print", path)) ||
        !folder_make_parent(path, 0755, &error) || !file_publish(path, buffer_slice(&text), &error))
        return error_report(false, &error, EXIT_FAILURE);
    print_line("wrote %s", path);
    if (buffer_length(&chosen))
        print_line("it allows%s: %s", given ? "" : ", in every run that has no -c", buffer_string(&chosen));
    else
        print_line(
            "no service's variable is set, so it allows nothing yet; take the # off the lines that you need");
    return EXIT_SUCCESS;
}

const struct command first_policy_command = {
    .name = "init",
    .usage = "[-c FILE] [--print] [PRESET...]",
    .summary = "Write a first policy, for these presets or for the services whose variables are set",
    .details = "      --print          show it, and write no file\n",
    .examples = {{"Write your default policy, for OpenAI and PyPI", "credproxy init openai pypi"},
                 {"See what it would write for the keys in your environment", "credproxy init --print"}},
    .run = run,
    .usage_status = EXIT_USAGE,
    .fewest_operands = 0,
    .most_operands = 64,
};
