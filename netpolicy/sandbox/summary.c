#include "netpolicy/sandbox/summary.h"

#include <inttypes.h>

enum {
    LINE_LIMIT = 100
};

void summary_add(void *context, const struct control_message *refusal) {
    struct summary *summary = context;
    struct slice rule = refusal->fields[3];
    AUTO_BUFFER struct buffer line = {0};
    buffer_append_format(&line, "refused %.*s: %.*s", SLICE_ARGS(refusal->fields[1]),
                         SLICE_ARGS(refusal->fields[2]));
    if (rule.length && summary->can_take_flags) {
        buffer_append(&line, SLICE("; to allow it: --allow "));
        buffer_append_shell_word(&line, rule);
    } else if (rule.length) {
        buffer_append_format(&line, "; to allow it, add under `allow`: %.*s", SLICE_ARGS(rule));
    }
    if (table_get(&summary->seen, NULL, buffer_slice(&line)))
        return;
    if (summary->lines.count == LINE_LIMIT) {
        summary->has_more = true;
        return;
    }
    table_put(&summary->seen, NULL, buffer_slice(&line), summary);
    vector_push(&summary->arena, &summary->lines, arena_format(&summary->arena, "%s", buffer_string(&line)));
}

static void print_packets(uint64_t count, const char *what) {
    if (count)
        log_line("refused %" PRIu64 " packet%s %s; no rule can allow that", count, count == 1 ? "" : "s",
                 what);
}

void summary_print(const struct summary *summary, const struct nftables_state *firewall) {
    vector_each (line, &summary->lines)
        log_line("%s", *line);
    if (summary->has_more)
        log_line("refused more than these %d things; the audit log has them all", LINE_LIMIT);
    if (!firewall)
        return;
    print_packets(firewall->metadata_packets, "to metadata or link-local addresses");
    print_packets(firewall->other_packets, "of neither TCP nor DNS");
}

void summary_free(struct summary *summary) {
    table_free(&summary->seen);
    arena_free(&summary->arena);
}
