#include "conf/loading/sandbox.h"

#include "conf/loading/ssh.h"
#include "conf/loading/values.h"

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

/* After these transports comes a path, which is relative to the policy as any other is. */
static bool read_image(struct loader *loader, const struct node *node, void *slot) {
    static const char *const transports[] = {"oci:", "oci-archive:", "docker-archive:", "dir:"};
    if (!expect_text(loader, node))
        return false;
    struct node path = *node;
    const char *transport = "";
    for (size_t i = 0; i < COUNT_OF(transports); i++)
        if (strncmp(node->text, transports[i], strlen(transports[i])) == 0)
            transport = transports[i];
    path.text += strlen(transport);
    const char *rest = path.text;
    if (transport[0] && !read_path(loader, &path, &rest))
        return false;
    vector_push(loader->arena, (string_vector *)slot, arena_format(loader->arena, "%s%s", transport, rest));
    return true;
}

struct written_settings {
    string_vector lists[SETTING_LIST_COUNT];
    const struct node *amounts[AMOUNT_COUNT];
};

#define LIST(which) offsetof(struct written_settings, lists[which])
#define AMOUNT(which) keep_node, offsetof(struct written_settings, amounts[which])

static const struct key sandbox_keys[] = {
    {"ro", read_paths, LIST(SETTING_READ_ONLY), &texts_shape},
    {"rw", read_paths, LIST(SETTING_WRITABLE), &texts_shape},
    {"copy", read_paths, LIST(SETTING_COPIED), &texts_shape},
    {"env", read_environment, LIST(SETTING_VARIABLES), &named_texts_shape},
    {"hide", read_paths, LIST(SETTING_HIDDEN), &texts_shape},
    {"home", read_listed_path, LIST(SETTING_HOME)},
    {"commands", read_commands, LIST(SETTING_COMMANDS), &texts_shape},
    {"image", read_image, LIST(SETTING_IMAGE)},
    {"ssh", read_ssh_targets, LIST(SETTING_SSH), &texts_shape},
    {"socket", read_paths, LIST(SETTING_SOCKETS), &texts_shape},
    {"sign_commits", AMOUNT(AMOUNT_SIGN_COMMITS)},
    {"timeout", AMOUNT(AMOUNT_TIMEOUT)},
    {"idle", AMOUNT(AMOUNT_IDLE)},
    {"memory", AMOUNT(AMOUNT_MEMORY)},
    {"cpus", AMOUNT(AMOUNT_CPUS)},
    {"pids", AMOUNT(AMOUNT_PIDS)},
    {"open_files", AMOUNT(AMOUNT_OPEN_FILES)},
    {"tmp_size", AMOUNT(AMOUNT_TMP_SIZE)},
    {"root_size", AMOUNT(AMOUNT_ROOT_SIZE)},
    {"max_output", AMOUNT(AMOUNT_MAX_OUTPUT)},
    {"max_tokens", AMOUNT(AMOUNT_MAX_TOKENS)},
    {"max_usd", AMOUNT(AMOUNT_MAX_USD)},
    {"noexec", AMOUNT(AMOUNT_NOEXEC)},
    {"tools", AMOUNT(AMOUNT_TOOLS)},
    {"runtime", AMOUNT(AMOUNT_RUNTIME)},
    {0},
};

const struct shape sandbox_shape = {SHAPE_MAPPING, sandbox_keys};

bool sandbox_names_image(const struct node *node) {
    const struct node *sandbox = node->kind == NODE_MAPPING ? mapping_find(node, "sandbox") : NULL;
    return sandbox && sandbox->kind == NODE_MAPPING && mapping_find(sandbox, "image");
}

bool read_sandbox(struct loader *loader, const struct node *node, void *slot) {
    struct sandbox_settings *settings = slot;
    struct written_settings written = {0};
    bool is_read = read_mapping(loader, node, "sandbox", sandbox_keys, &written);
    memcpy(settings->lists, written.lists, sizeof written.lists);
    for (enum amount which = 0; which < AMOUNT_COUNT; which++) {
        const struct node *value = written.amounts[which];
        struct error problem;
        is_read &=
            !value ||
            keep_going(loader, expect_text(loader, value) &&
                                   (amount_parse(which, value->text, &settings->amounts[which], &problem) ||
                                    reject(loader, value, "%s", problem.text)));
    }
    return is_read;
}
