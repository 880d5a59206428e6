#include "netpolicy/sandbox/summary.h"

#include <inttypes.h>

enum {
    ITEM_LIMIT = 100
};

void summary_add(struct summary *summary, const struct control_message *refusal) {
    const struct slice *fields = refusal->fields;
    AUTO_FREE char *key = memory_format("%.*s\n%.*s", SLICE_ARGS(fields[1]), SLICE_ARGS(fields[2]));
    if (table_get(&summary->seen, NULL, slice_of(key)))
        return;
    if ((summary->has_more = summary->items.count == ITEM_LIMIT))
        return;
    table_put(&summary->seen, NULL, slice_of(key), summary);
    const char *texts[CONTROL_FIELD_LIMIT];
    for (size_t i = 0; i < CONTROL_FIELD_LIMIT; i++)
        texts[i] = arena_copy(&summary->arena, fields[i].data, fields[i].length);
    vector_push(&summary->arena, &summary->items, ((struct refusal){texts[1], texts[2], texts[3]}));
}

static void add_packets(struct summary *summary, uint64_t count, const char *kind) {
    if (count)
        vector_push(&summary->arena, &summary->items,
                    ((struct refusal){arena_format(&summary->arena, "%" PRIu64 " packet%s %s", count,
                                                   count == 1 ? "" : "s", kind),
                                      "no rule can allow that", ""}));
}

void summary_add_packets(struct summary *summary, const struct nftables_state *firewall) {
    add_packets(summary, firewall->metadata_packets, "to metadata or link-local addresses");
    add_packets(summary, firewall->other_packets, "of neither TCP nor DNS");
}

void summary_print(const struct summary *summary, bool can_take_flags) {
    vector_each (refusal, &summary->items) {
        AUTO_BUFFER struct buffer advice = {0};
        if (refusal->rule[0] && can_take_flags) {
            buffer_append(&advice, SLICE("; to allow it: --allow "));
            buffer_append_shell_word(&advice, slice_of(refusal->rule));
        } else if (refusal->rule[0]) {
            buffer_append_format(&advice, "; to allow it, add under `allow`: %s", refusal->rule);
        }
        log_line("refused %s: %s%s", refusal->what, refusal->why, buffer_string(&advice));
    }
    if (summary->has_more)
        log_line("refused more than these %d things; the audit log has them all", ITEM_LIMIT);
}

void summary_free(struct summary *summary) {
    table_free(&summary->seen);
    arena_free(&summary->arena);
}
