/* What the launcher does once the sandbox has ended: it gathers the result, and takes down what it built. */
#include "base/process.h"
#include "init/protocol.h"
#include "netpolicy/copy/copies.h"
#include "netpolicy/mounts/trees.h"
#include "netpolicy/rootfs/programs.h"
#include "netpolicy/sandbox/launcher_state.h"
#include "netpolicy/sandbox/on_image.h"

#include <stdlib.h>

/* In a sandbox that stayed, the limits were reported with the commands that hit them. */
static void explain(const struct launcher *launcher) {
    AUTO_BUFFER struct buffer lines = {0};
    const struct plan *plan = &launcher->plan;
    struct result *result = launcher->result;
    for (enum amount limit = 0; limit < AMOUNT_COUNT; limit++)
        if (result_has_hit(result, limit) && !launcher->has_stayed)
            launcher_tell_proxy(
                launcher, &(struct control_message){CONTROL_LIMIT_HIT, {slice_of(amount_infos[limit].key)}});
    if (!launcher->has_stayed)
        result_explain_limits(result, plan->streams.is_captured, &lines);
    const char *advice = result->exit_code == EXIT_NOT_FOUND && !plan->root.image
                             ? programs_advise(plan->arena, &plan->mounts, plan->command[0])
                             : NULL;
    if (advice)
        log_append(&lines, "%s", advice);
    result_say(result, plan->streams.is_captured, buffer_slice(&lines));
}

static void collect(struct launcher *launcher) {
    struct result *result = launcher->result;
    if (launcher->launch->resets_terminal && launcher->plan.streams.has_terminal)
        terminal_reset(&launcher->terminal);
    terminal_close(&launcher->terminal);
    streams_drain(&launcher->plan.streams);
    result_take_streams(result, &launcher->plan.streams);
    if (!guards_finish(&launcher->guards) && !result->exit_code)
        result->exit_code = EXIT_FAILURE;
    struct cgroup_usage usage = cgroup_read_usage(&launcher->plan.cgroup);
    usage.memory_peak = usage.memory_peak ? usage.memory_peak : result->usage.memory_peak;
    result->usage = usage;
    root_gauge_look(&launcher->root_gauge);
    result->is_root_full = root_gauge_was_hit(&launcher->root_gauge, 0, result->exit_code);
    explain(launcher);
}

static void finish(struct launcher *launcher) {
    struct attachment *attachment = &launcher->attachment;
    struct result *result = launcher->result;
    struct control_number code;
    struct control_message ending = {
        CONTROL_FINISH,
        {slice_of(result_status(result)), control_format_number(&code, (uint64_t)result->exit_code)}};
    struct error error;
    if (attachment->proxy < 0)
        log_line("the proxy was not running when the command ended, so the sandbox had no network");
    else if (!control_tell(attachment->proxy, "the proxy", &ending, &error) ||
             !attachment_await_answer(attachment, &error))
        log_line("the list of refusals may be incomplete: %s", error.text);
    struct nftables_state firewall;
    if (launcher->nftables >= 0 && nftables_read(launcher->nftables, &launcher->rules, &firewall, &error))
        summary_add_packets(&result->refusals, &firewall);
}

void launcher_conclude(struct launcher *launcher) {
    collect(launcher);
    finish(launcher);
}

void launcher_clean_up(struct launcher *launcher, bool has_run) {
    if (launcher->init > 0) {
        kill(launcher->init, SIGKILL);
        process_wait(launcher->init);
    }
    descriptor_close(&launcher->attachment.proxy);
    publisher_stop(&launcher->publisher);
    host_sockets_stop(launcher);
    /* After a failed set-up its error is the one to report, and notices of what was hidden from the command
     * would mislead, since it never ran. */
    if (!has_run) {
        guards_finish(&launcher->guards);
        notices_keep_only(&launcher->result->notices, NOTICE_SET_ASIDE);
    }
    cgroup_remove(&launcher->plan.cgroup);
    copies_close(launcher->copies, has_run, &launcher->result->copy);
    trees_close(&launcher->plan.mounts);
    prompt_close(&launcher->prompt);
    terminal_close(&launcher->terminal);
    streams_close(&launcher->plan.streams);
    listeners_close(&launcher->attachment.listeners);
    descriptor_close(&launcher->entries.watcher);
    descriptor_close(&launcher->inside);
    descriptor_close(&launcher->nftables);
    descriptor_close(&launcher->signals);
    descriptor_close(&launcher->plan.root.packaged);
    on_image_close(&launcher->plan);
}
