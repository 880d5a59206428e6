#include "netpolicy/sandbox/spec.h"

#include "netpolicy/rootfs/generated_files.h"

static string_vector *list_for(struct sandbox_spec *spec, enum control_type type) {
    if (type == CONTROL_SPEC_PLACEHOLDER)
        return &spec->placeholders;
    if (type == CONTROL_SPEC_INBOUND)
        return &spec->inbound;
    return type == CONTROL_SPEC_SECRET_VARIABLE ? &spec->secret_variables : NULL;
}

static bool take_setting(struct arena *arena, struct sandbox_settings *settings,
                         const struct control_message *spec_item) {
    uint64_t index = 0;
    if (spec_item->type == CONTROL_SPEC_AMOUNT)
        return slice_to_number(spec_item->fields[0], AMOUNT_COUNT - 1, &index) &&
               slice_to_number(spec_item->fields[1], UINT64_MAX, &settings->amounts[index]);
    if (spec_item->type != CONTROL_SPEC_LIST_ITEM ||
        !slice_to_number(spec_item->fields[0], SETTING_LIST_COUNT - 1, &index))
        return false;
    vector_push(arena, &settings->lists[index],
                arena_copy(arena, spec_item->fields[1].data, spec_item->fields[1].length));
    return true;
}

bool spec_read_guarded_path(struct arena *arena, const struct control_message *spec_item,
                            struct guarded_path *guarded) {
    if (spec_item->type != CONTROL_SPEC_HIDDEN_PATH && spec_item->type != CONTROL_SPEC_FIXED_PATH)
        return false;
    *guarded = (struct guarded_path){
        .path = arena_copy(arena, spec_item->fields[0].data, spec_item->fields[0].length),
        .what = arena_copy(arena, spec_item->fields[1].data, spec_item->fields[1].length),
        .may_be_read = spec_item->type == CONTROL_SPEC_FIXED_PATH};
    return true;
}

/* Root may write the file for a proxy that has no privilege, so its path must stay in the sandbox. */
static bool take_file(struct arena *arena, struct sandbox_spec *spec, const char *path, struct slice text,
                      struct error *error) {
    if (path[path[0] == '~'] != '/' || strstr(arena_format(arena, "%s/", path), "/../"))
        return fail(error, "the proxy asks for a file outside the sandbox, %s", path);
    generated_files_add(arena, &spec->files, path, text);
    return true;
}

bool spec_receive(int proxy, const char *profile, const char *network, struct arena *arena,
                  struct sandbox_spec *spec, struct error *error) {
    if (!control_tell(proxy, "the proxy",
                      &(struct control_message){CONTROL_GET_SPEC,
                                                {slice_of(profile), slice_of(network),
                                                 spec->wants_reach ? SLICE("reach") : SLICE("")}},
                      error))
        return false;
    AUTO_BUFFER struct buffer storage = {0};
    for (struct control_message spec_item; control_hear(proxy, "the proxy", &storage, &spec_item, error);) {
        control_close_descriptors(&spec_item);
        const char *value = arena_copy(arena, spec_item.fields[0].data, spec_item.fields[0].length);
        string_vector *list = list_for(spec, spec_item.type);
        uint16_t port = 0;
        struct guarded_path guarded;
        if (spec_item.type == CONTROL_DONE) {
            spec->reach = slice_of(value);
            return true;
        }
        if (list) {
            vector_push(arena, list, value);
        } else if (spec_read_guarded_path(arena, &spec_item, &guarded)) {
            vector_push(arena, &spec->guarded, guarded);
        } else if (spec_item.type == CONTROL_NOTICE) {
            vector_push(arena, &spec->notes,
                        ((struct policy_note){arena_format(arena, "%.*s", SLICE_ARGS(spec_item.fields[1])),
                                              arena_format(arena, "%.*s", SLICE_ARGS(spec_item.fields[2]))}));
        } else if (spec_item.type == CONTROL_SPEC_FILE) {
            if (!take_file(arena, spec, value, spec_item.fields[1], error))
                return false;
        } else if (spec_item.type == CONTROL_SPEC_HOST_PORT && port_parse(spec_item.fields[0], &port)) {
            vector_push(arena, &spec->host_ports, port);
        } else if (!take_setting(arena, &spec->settings, &spec_item)) {
            return fail(error,
                        "the proxy sets a term that this netpolicy cannot keep; use one release of both");
        }
    }
    return false;
}

bool spec_merge_flags(struct arena *arena, const struct sandbox_spec *spec,
                      const struct sandbox_settings *flags, bool is_shared, struct sandbox_settings *merged,
                      struct error *error) {
    const string_vector *images = &spec->settings.lists[SETTING_IMAGE];
    vector_each (image, &flags->lists[SETTING_IMAGE])
        if (is_shared && images->count && strcmp(*image, images->items[images->count - 1]) != 0)
            return fail(error, "--image cannot replace sandbox.image in a shared proxy's policy, which is %s",
                        images->items[images->count - 1]);
    *merged = spec->settings;
    for (size_t i = 0; i < SETTING_LIST_COUNT; i++)
        vector_each (item, &flags->lists[i])
            vector_push(arena, &merged->lists[i], *item);
    for (size_t i = 0; i < AMOUNT_COUNT; i++) {
        uint64_t *amount = &merged->amounts[i];
        if (i == AMOUNT_SIGN_COMMITS && *amount && flags->amounts[i] == SIGN_IF_SET_UP)
            continue;
        bool is_limit = i == AMOUNT_SIGN_COMMITS ? *amount == SIGN_OFF : *amount != 0;
        if (is_shared && is_limit && flags->amounts[i] > *amount)
            return fail(error, "--%s cannot loosen sandbox.%s in a shared proxy's policy",
                        amount_infos[i].flag, amount_infos[i].key);
        *amount = flags->amounts[i] ? flags->amounts[i] : *amount;
    }
    return true;
}
