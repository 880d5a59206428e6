#include "netpolicy/agent/reach.h"

#include "base/control.h"
#include "base/file.h"
#include "conf/model/locations.h"
#include "netpolicy/copy/escape.h"

#include <stdio.h>

enum {
    MOST_ON_A_LINE = 8
};

static void print_row(struct arena *arena, const char *label, const string_vector *items) {
    const char *line = "";
    for (size_t i = 0; i < items->count && i < MOST_ON_A_LINE; i++)
        line = arena_format(arena, "%s%s%s", line, i ? ", " : "", items->items[i]);
    if (items->count > MOST_ON_A_LINE)
        line = arena_format(arena, "%s and %zu more", line, items->count - MOST_ON_A_LINE);
    if (items->count)
        escape_print_line(stderr, "  %-13s%s", label, line);
}

static string_vector describe_mounts(const struct reach *reach, const struct plan *plan, bool are_writable) {
    string_vector items = {0};
    vector_each (mount, &plan->mounts.planned) {
        bool is_writable = mount->kind == MOUNT_WRITABLE || mount->is_copied;
        if (!mount->given_path || mount->is_home || is_writable != are_writable)
            continue;
        const char *path = location_shorten(plan->arena, mount->source);
        vector_push(plan->arena, &items,
                    mount->is_copied
                        ? arena_format(plan->arena, "a copy of %s, named %s", path, reach->copy_name)
                    : is_writable ? arena_format(plan->arena, "%s, live", path)
                                  : path);
    }
    return items;
}

static string_vector describe_rules(struct arena *arena, struct slice rules, enum reach_kind kind) {
    string_vector items = {0};
    for (struct slice line; (line = slice_take_word(&rules, "\n")).length;)
        if (line.data[0] == (char)kind)
            vector_push(arena, &items, arena_copy(arena, line.data + 1, line.length - 1));
    return items;
}

void reach_print(const struct reach *reach, const struct plan *plan) {
    struct arena *arena = plan->arena;
    string_vector others = describe_rules(arena, reach->rules, REACH_OTHERS);
    string_vector written = describe_mounts(reach, plan, true);
    string_vector read = describe_mounts(reach, plan, false);
    string_vector keyed = describe_rules(arena, reach->rules, REACH_WITH_KEY);
    string_vector plain = describe_rules(arena, reach->rules, REACH_WITHOUT_KEY);
    vector_push(arena, &written, "its own home");
    vector_each (root, &plan->tools.roots)
        vector_push(arena, &read, location_shorten(arena, *root));
    string_vector signed_for = {0};
    if (plan->ssh.permits.signing_key.length)
        vector_push(arena, &signed_for, "signs commits");
    vector_each (login, &plan->ssh.login_names)
        vector_push(arena, &signed_for, arena_format(arena, "logs in to %s", *login));
    log_line("%s can reach these, and %s", reach->agent, others.count ? others.items[0] : "no other host");
    print_row(arena, "writes", &written);
    print_row(arena, "reads", &read);
    print_row(arena, "with a key", &keyed);
    print_row(arena, "with no key", &plain);
    print_row(arena, "sockets", &plan->settings.lists[SETTING_SOCKETS]);
    print_row(arena, "SSH", &signed_for);
}
