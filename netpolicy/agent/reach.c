#include "netpolicy/agent/reach.h"

#include "base/control.h"
#include "base/file.h"
#include "conf/model/locations.h"
#include "netpolicy/copy/escape.h"
#include "netpolicy/limits/limits.h"
#include "netpolicy/mounts/places.h"

#include <inttypes.h>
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
        escape_print_line(stderr, "  %-12s  %s", label, line);
}

static string_vector describe_mounts(const struct reach *reach, const struct plan *plan, bool are_writable) {
    string_vector items = {0};
    vector_each (mount, &plan->mounts.planned) {
        bool is_writable = mount->kind == MOUNT_WRITABLE || mount->is_copied;
        if (!mount->given_path || mount->is_home || is_writable != are_writable)
            continue;
        const char *path = location_shorten(plan->arena, mount->source);
        vector_push(plan->arena, &items,
                    mount->is_copied ? arena_format(plan->arena, "a copy of %s (%s)", path, reach->copy_name)
                    : is_writable    ? arena_format(plan->arena, "%s itself", path)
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

static string_vector describe_budget(const struct plan *plan) {
    string_vector items = {0};
    uint64_t usd = limits_get(&plan->settings, AMOUNT_MAX_USD);
    uint64_t tokens = limits_get(&plan->settings, AMOUNT_MAX_TOKENS);
    if (usd)
        vector_push(plan->arena, &items, arena_format(plan->arena, "%s", usd_format(usd).text));
    if (tokens)
        vector_push(plan->arena, &items, arena_format(plan->arena, "%" PRIu64 " tokens", tokens));
    return items;
}

/* These would be read too late if they came with the other notices, when the agent has ended. */
static void print_warnings(const struct reach *reach, const struct plan *plan) {
    struct arena *arena = plan->arena;
    vector_each (path, reach->named_files)
        if (!place_inside(arena, &plan->mounts, *path) &&
            !place_holds_tools(&plan->mounts, path_parent(arena, *path)))
            log_line("your settings name %s, which the sandbox lacks; --ro %s shows it",
                     location_shorten(arena, *path), location_shorten(arena, path_parent(arena, *path)));
    vector_each (notice, &reach->notices->items)
        if (notice->kind == NOTICE_IGNORED)
            log_line("%s: %s", location_shorten(arena, notice->path), notice->text);
    if (reach->kept_copies->count)
        log_line("this is a new copy; the work that you kept is in %s%s, and --name goes on there",
                 reach->kept_copies->items[0],
                 reach->kept_copies->count > 1 ? " and others (netpolicy list)" : "");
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
    string_vector budget = describe_budget(plan);
    print_row(arena, "spends up to", &budget);
    print_warnings(reach, plan);
}
