#include "netpolicy/git/steps.h"

#include "netpolicy/git/config.h"
#include "netpolicy/host/names.h"

bool git_step_runs_nothing(struct slice line) {
    static const char *const steps[] = {"pick",       "p",     "revert", "reword", "r",     "edit",  "e",
                                        "squash",     "s",     "fixup",  "f",      "break", "b",     "drop",
                                        "d",          "label", "l",      "reset",  "t",     "merge", "m",
                                        "update-ref", "u",     "noop",   NULL};
    char step[16];
    struct slice word = slice_take_word(&line, " \t\r");
    return !word.length || !ascii_is_alphanumeric(word.data[0]) ||
           (slice_to_string(word, step, sizeof step) && name_is_listed(steps, step));
}

static bool has_plain_steps(struct slice content) {
    while (content.length)
        if (!git_step_runs_nothing(slice_take_until(&content, '\n')))
            return false;
    return true;
}

/* Git runs any other merge strategy as a program. */
static bool is_built_in_strategy(struct slice content) {
    struct slice name = slice_trim(content);
    return !name.length || slice_equals(name, SLICE("ort")) || slice_equals(name, SLICE("recursive")) ||
           slice_equals(name, SLICE("ours")) || slice_equals(name, SLICE("subtree"));
}

static bool has_plain_options(struct slice content) {
    AUTO_ARENA struct arena arena = {0};
    git_config options = {0};
    bool is_plain = git_config_parse(&arena, content, &options) && !slice_has(content, 0);
    vector_each (option, &options)
        is_plain &= strcmp(option->key, "strategy") != 0 || is_built_in_strategy(slice_of(option->value));
    return is_plain;
}

static bool has_plain_apply_options(struct slice content) {
    static const char *const starts[] = {
        "'--whitespace=", "'--ignore-", "'--exclude=", "'--include=", "'--reject'", "'-C", "'-p"};
    for (struct slice word; (word = slice_take_word(&content, " \t\r\n")).length;) {
        size_t i = 0;
        while (i < COUNT_OF(starts) &&
               !slice_equals(slice_first(word, strlen(starts[i])), slice_of(starts[i])))
            i++;
        if (i == COUNT_OF(starts))
            return false;
    }
    return true;
}

static const struct state_file {
    const char *name;
    bool (*is_plain)(struct slice content);
} state_files[] = {
    {"git-rebase-todo", has_plain_steps},   {"todo", has_plain_steps},
    {"strategy", is_built_in_strategy},     {"opts", has_plain_options},
    {"apply-opt", has_plain_apply_options},
};

static const struct state_file *find(const char *name) {
    for (size_t i = 0; i < COUNT_OF(state_files); i++)
        if (name_may_mean(name, state_files[i].name))
            return &state_files[i];
    return NULL;
}

bool git_state_file_matters(const char *name) {
    return find(name) != NULL;
}

bool git_state_file_is_plain(const char *name, struct slice content) {
    const struct state_file *file = find(name);
    return !file || file->is_plain(content);
}

bool git_state_file_has_steps(const char *name) {
    const struct state_file *file = find(name);
    return file && file->is_plain == has_plain_steps;
}
