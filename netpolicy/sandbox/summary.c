#include "netpolicy/sandbox/summary.h"

#include "conf/model/reason.h"
#include "conf/model/ssh_target.h"
#include "conf/presets/presets.h"

#include <inttypes.h>

enum {
    ITEM_LIMIT = 100
};

/* A preset is suggested only for a whole host. If the rule has a port or a path, the host's preset is already
 * in use or would not help. */
static const char *find_preset(struct slice rule) {
    return slice_take_prefix(&rule, SLICE("https://")) && slice_is_word(rule, ".-_") ? preset_for_host(rule)
                                                                                     : NULL;
}

const char *refusal_telemetry_host(const struct refusal *refusal) {
    struct slice rest = slice_of(refusal->why);
    return slice_take_prefix(&rest, slice_of(reasons[REASON_TELEMETRY].cause)) &&
                   slice_take_prefix(&rest, SLICE(": "))
               ? rest.data
               : NULL;
}

size_t summary_count_notable(const struct summary *summary) {
    size_t count = 0;
    vector_each (item, &summary->items)
        count += !refusal_telemetry_host(item);
    return count;
}

/* Telemetry has one item for each host, so that it cannot crowd out what matters. */
static void add_copy(struct summary *summary, struct refusal item) {
    AUTO_FREE char *key = memory_format("%s\n%s", refusal_telemetry_host(&item) ? "" : item.what, item.why);
    if (table_get(&summary->seen, NULL, slice_of(key)))
        return;
    summary->has_more |= summary->items.count >= ITEM_LIMIT;
    if (summary->has_more)
        return;
    table_put(&summary->seen, NULL, slice_of(key), summary);
    item.what = arena_format(&summary->arena, "%s", item.what);
    item.why = arena_format(&summary->arena, "%s", item.why);
    item.rule = arena_format(&summary->arena, "%s", item.rule);
    vector_push(&summary->arena, &summary->items, item);
}

void summary_add(struct summary *summary, const struct control_message *refusal) {
    AUTO_ARENA struct arena arena = {0};
    const char *texts[CONTROL_FIELD_LIMIT];
    for (size_t i = 0; i < CONTROL_FIELD_LIMIT; i++)
        texts[i] = arena_copy(&arena, refusal->fields[i].data, refusal->fields[i].length);
    struct refusal item = {
        .what = texts[1], .why = texts[2], .rule = texts[3], .preset = find_preset(slice_of(texts[3]))};
    if (item.preset)
        item.why = arena_format(&arena, "%s, but the preset %s has this host", item.why, item.preset);
    add_copy(summary, item);
}

void summary_add_all(struct summary *summary, const struct summary *others) {
    vector_each (item, &others->items)
        add_copy(summary, *item);
    summary->has_more |= others->has_more;
}

/* The last item of one that has more is empty. */
void summary_pack(const struct summary *summary, struct buffer *out) {
    vector_each (item, &summary->items)
        buffer_append_format(out, "%s%c%s%c%s%c", item->what, 0, item->why, 0, item->rule, 0);
    if (summary->has_more)
        buffer_append_byte(out, 0);
}

static const char *take_text(struct summary *summary, struct slice *packed) {
    struct slice text = slice_take_until(packed, 0);
    return arena_copy(&summary->arena, text.data, text.length);
}

void summary_unpack(struct summary *summary, struct slice packed) {
    while (packed.length && !(summary->has_more = !packed.data[0])) {
        struct refusal item = {.what = take_text(summary, &packed)};
        item.why = take_text(summary, &packed);
        item.rule = take_text(summary, &packed);
        item.preset = find_preset(slice_of(item.rule));
        vector_push(&summary->arena, &summary->items, item);
    }
}

static void add_packets(struct summary *summary, uint64_t count, const char *kind) {
    if (count)
        vector_push(&summary->arena, &summary->items,
                    ((struct refusal){.what = arena_format(&summary->arena, "%" PRIu64 " packet%s %s", count,
                                                           count == 1 ? "" : "s", kind),
                                      .why = "no rule can allow that",
                                      .rule = ""}));
}

void summary_add_packets(struct summary *summary, const struct nftables_state *firewall) {
    add_packets(summary, firewall->metadata_packets, "to metadata or link-local addresses");
    add_packets(summary, firewall->other_packets, "of neither TCP nor DNS");
}

void summary_append_remedy(const struct refusal *refusal, bool can_take_flags, struct buffer *out) {
    buffer_append(out,
                  can_take_flags ? SLICE("; to allow it: ") : SLICE("; to allow it, add under `allow`: "));
    if (refusal->preset)
        buffer_append_format(out, can_take_flags ? "--preset %s" : "{preset: %s}", refusal->preset);
    if (refusal->preset)
        buffer_append(out, SLICE(" or, for this host alone and with no credential, "));
    if (can_take_flags) {
        buffer_append(out, SLICE("--allow "));
        buffer_append_shell_word(out, slice_of(refusal->rule));
    } else {
        buffer_append(out, slice_of(refusal->rule));
    }
}

void summary_print(const struct summary *summary, bool can_take_flags) {
    bool has_guessed = false;
    bool has_ssh = false;
    AUTO_BUFFER struct buffer telemetry = {0};
    vector_each (refusal, &summary->items) {
        const char *host = refusal_telemetry_host(refusal);
        if (host) {
            buffer_append_format(&telemetry, "%s%s", buffer_length(&telemetry) ? ", " : "", host);
            continue;
        }
        has_guessed |= refusal->rule[0] && strncmp(refusal->what, "dns:", strlen("dns:")) == 0;
        has_ssh |= slice_ends_with(slice_of(refusal->what), SLICE(":22"));
        AUTO_BUFFER struct buffer remedy = {0};
        if (refusal->rule[0])
            summary_append_remedy(refusal, can_take_flags, &remedy);
        log_line("refused %s: %s%s", refusal->what, refusal->why, buffer_string(&remedy));
    }
    if (buffer_length(&telemetry))
        log_line("refused telemetry to %s", buffer_string(&telemetry));
    if (summary->has_more)
        log_line("refused more than these %d things; the audit log has them all", ITEM_LIMIT);
    if (has_guessed)
        log_line("the advice for a refused name assumes HTTPS; for SSH use --ssh HOST, and for a database or "
                 "another protocol the rule is tcp://HOST:PORT");
    else if (has_ssh)
        log_line(SSH_ADVICE);
}

void summary_free(struct summary *summary) {
    table_free(&summary->seen);
    arena_free(&summary->arena);
    *summary = (struct summary){0};
}
