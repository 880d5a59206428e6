#include "conf/model/sandbox_settings.h"

#include "conf/loading/loader.h"

#include <stddef.h>

static bool parse_count(struct slice text, uint64_t *count) {
    return slice_to_number(text, 1 << 22, count); /* the kernel's limit on process ids */
}

static bool parse_cpus(struct slice text, uint64_t *thousandths) {
    return slice_to_thousandths(text, thousandths) && *thousandths <= 1 << 24;
}

static bool parse_noexec(struct slice text, uint64_t *choice) {
    bool is_on = false;
    bool is_read = boolean_parse(text, &is_on);
    *choice = is_on ? NOEXEC_ON : NOEXEC_OFF;
    return is_read;
}

static bool parse_runtime(struct slice text, uint64_t *choice) {
    *choice = slice_equals_any_case(text, SLICE("gvisor")) ? RUNTIME_GVISOR : RUNTIME_NATIVE;
    return *choice == RUNTIME_GVISOR || slice_equals_any_case(text, SLICE("native"));
}

const struct amount_info amount_infos[AMOUNT_COUNT] = {
    [AMOUNT_TIMEOUT] = {"timeout", "timeout", slice_to_milliseconds, 1, "a duration such as 30s, 5m or 1h"},
    [AMOUNT_MEMORY] = {"memory", "memory", slice_to_bytes, 8 << 20,
                       "a size such as 512M or 2G, of at least 8M"},
    [AMOUNT_CPUS] = {"cpus", "cpus", parse_cpus, 10, "a number of cores such as 2 or 0.5, of at least 0.01"},
    [AMOUNT_PIDS] = {"pids", "pids", parse_count, 1, "a number of processes and threads, from 1 to 4194304"},
    [AMOUNT_OPEN_FILES] = {"open_files", "open-files", parse_count, 8,
                           "a number of descriptors, of at least 8"},
    [AMOUNT_TMP_SIZE] = {"tmp_size", "tmp-size", slice_to_bytes, 4096,
                         "a size such as 64M or 1G, of at least 4K"},
    [AMOUNT_MAX_OUTPUT] = {"max_output", "max-output", slice_to_bytes, 1, "a size such as 4096, 64K or 1M"},
    [AMOUNT_NOEXEC] = {"noexec", "noexec", parse_noexec, 1, "true or false"},
    [AMOUNT_RUNTIME] = {"runtime", "runtime", parse_runtime, 1, "native or gvisor"},
};

bool amount_parse(enum amount which, const char *text, uint64_t *amount, struct error *error) {
    const struct amount_info *info = &amount_infos[which];
    *amount = UNLIMITED;
    return (which < AMOUNT_NOEXEC && slice_equals_any_case(slice_of(text), SLICE("unlimited"))) ||
           (info->parse(slice_of(text), amount) && *amount >= info->least) ||
           fail(error, "'%s' is not %s", text, info->expected);
}

static bool read_listed_path(struct loader *loader, const struct node *node, void *slot) {
    const char *path = NULL;
    if (!read_path(loader, node, &path))
        return false;
    vector_push(loader->arena, (string_vector *)slot, path);
    return true;
}

static bool read_paths(struct loader *loader, const struct node *node, void *slot) {
    return read_each(loader, node, read_listed_path, slot);
}

static bool read_command(struct loader *loader, const struct node *node, void *slot) {
    return expect_text(loader, node) &&
           (node->text[0] == '/' || !strchr(node->text, '/') ||
            reject(loader, node, "a command is a bare name, or its whole path inside the sandbox")) &&
           read_texts(loader, node, slot);
}

static bool read_commands(struct loader *loader, const struct node *node, void *slot) {
    return read_each(loader, node, read_command, slot) &&
           (((string_vector *)slot)->count ||
            reject(loader, node, "commands is empty; name some, or leave it out to mean all"));
}

bool read_environment(struct loader *loader, const struct node *node, void *slot) {
    if (node->kind != NODE_MAPPING && node->kind != NODE_EMPTY)
        return reject(loader, node, "env must be a mapping of `NAME: value`");
    for (size_t i = 0; i < node->children.count; i += 2) {
        const struct node *name = node->children.items[i];
        const struct node *value = node->children.items[i + 1];
        if (!variable_name_is_valid(slice_of(name->text)))
            return reject(loader, name, "'%s' is not the name of a variable", name->text);
        if (value->kind != NODE_TEXT)
            return reject(loader, value, "%s needs a single value; write \"\" for an empty one", name->text);
        vector_push(loader->arena, (string_vector *)slot,
                    arena_format(loader->arena, "%s=%s", name->text, value->text));
    }
    return true;
}

struct draft_settings {
    string_vector lists[SETTING_LIST_COUNT];
    const struct node *amounts[AMOUNT_COUNT];
};

#define LIST(which) offsetof(struct draft_settings, lists[which])
#define AMOUNT(which) read_later, offsetof(struct draft_settings, amounts[which])

static const struct key sandbox_keys[] = {
    {"ro", read_paths, LIST(SETTING_READ_ONLY), &texts_shape},
    {"rw", read_paths, LIST(SETTING_WRITABLE), &texts_shape},
    {"copy", read_paths, LIST(SETTING_COPIED), &texts_shape},
    {"env", read_environment, LIST(SETTING_VARIABLES), &named_texts_shape},
    {"hide", read_paths, LIST(SETTING_HIDDEN), &texts_shape},
    {"home", read_listed_path, LIST(SETTING_HOME)},
    {"commands", read_commands, LIST(SETTING_COMMANDS), &texts_shape},
    {"timeout", AMOUNT(AMOUNT_TIMEOUT)},
    {"memory", AMOUNT(AMOUNT_MEMORY)},
    {"cpus", AMOUNT(AMOUNT_CPUS)},
    {"pids", AMOUNT(AMOUNT_PIDS)},
    {"open_files", AMOUNT(AMOUNT_OPEN_FILES)},
    {"tmp_size", AMOUNT(AMOUNT_TMP_SIZE)},
    {"max_output", AMOUNT(AMOUNT_MAX_OUTPUT)},
    {"noexec", AMOUNT(AMOUNT_NOEXEC)},
    {"runtime", AMOUNT(AMOUNT_RUNTIME)},
    {0},
};

const struct shape sandbox_shape = {SHAPE_MAPPING, sandbox_keys};

bool read_sandbox(struct loader *loader, const struct node *node, void *slot) {
    struct sandbox_settings *settings = slot;
    struct draft_settings draft = {0};
    bool is_read = read_mapping(loader, node, "sandbox", sandbox_keys, &draft);
    memcpy(settings->lists, draft.lists, sizeof draft.lists);
    for (enum amount which = 0; which < AMOUNT_COUNT; which++) {
        const struct node *value = draft.amounts[which];
        struct error problem;
        is_read &=
            !value ||
            keep_going(loader, expect_text(loader, value) &&
                                   (amount_parse(which, value->text, &settings->amounts[which], &problem) ||
                                    reject(loader, value, "%s", problem.text)));
    }
    return is_read;
}
