/* `list` and `kill`. */
#include "base/process.h"
#include "base/registry.h"
#include "base/system.h"
#include "netpolicy/commands/commands.h"
#include "netpolicy/copy/listing.h"
#include "netpolicy/sandbox/launcher.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    PATIENCE_MS = 3 * SECONDS
};

static void print_json(const registration_vector *sandboxes) {
    AUTO_BUFFER struct buffer out = {0};
    vector_each (sandbox, sandboxes) {
        buffer_append(&out, sandbox == sandboxes->items ? SLICE("{\"id\":") : SLICE(",{\"id\":"));
        buffer_append_json_text(&out, slice_of(sandbox->id));
        buffer_append_format(&out, ",\"uid\":%u,\"name\":", sandbox->user);
        buffer_append_json_text(&out, slice_of(sandbox->name));
        buffer_append_byte(&out, '}');
    }
    buffer_append(&out, SLICE("],\"copies\":"));
    listing_append_json(&out);
    printf("{\"sandboxes\":[%s}\n", buffer_string(&out));
}

static int run_list(struct invocation *invocation) {
    bool is_json = false;
    invocation_parse(invocation, (const struct flag[]){{"json", &is_json}, {0}});
    registration_vector sandboxes = registry_list(&invocation->arena, NULL);
    if (is_json) {
        print_json(&sandboxes);
        return EXIT_SUCCESS;
    }
    printf("%-12s  %-6s  %s\n", "ID", "UID", "NAME");
    vector_each (sandbox, &sandboxes)
        printf("%-12s  %-6u  %s\n", sandbox->id, sandbox->user, sandbox->name);
    listing_print();
    return EXIT_SUCCESS;
}

/* The sandbox dies with a launcher that is too stuck to end it. */
static bool end_sandbox(const struct registration *sandbox) {
    pid_t pid = 0;
    AUTO_CLOSE int connection = registry_connect(sandbox, &pid);
    AUTO_CLOSE int launcher = connection >= 0 && pid > 0 ? process_open(pid) : -1;
    if (!process_signal(launcher, SIGNAL_TO_KILL))
        return false;
    process_signal(launcher, SIGCONT);
    return process_await_end(launcher, PATIENCE_MS) ||
           (process_signal(launcher, SIGKILL) && process_await_end(launcher, PATIENCE_MS));
}

static int run_kill(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    registration_vector sandboxes = registry_list(&invocation->arena, invocation->arguments[0]);
    size_t count = 0;
    vector_each (sandbox, &sandboxes)
        if (end_sandbox(sandbox)) {
            puts(sandbox->id);
            count++;
        }
    if (!count)
        log_line("you have no running sandbox with the name or id '%s'; see `netpolicy list`",
                 invocation->arguments[0]);
    return count ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command list_command = {
    "list",
    "[--json]",
    "List your running sandboxes (for root, everyone's) and your kept copies",
    "      --json           one JSON object, which also names each copy's changes\n",
    run_list,
    2};
const struct command kill_command = {"kill",
                                     "NAME-OR-ID",
                                     "End each sandbox with this name or id at once, and print its id",
                                     NULL,
                                     run_kill,
                                     2,
                                     1,
                                     1};
