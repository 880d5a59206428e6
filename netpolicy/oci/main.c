/* netpolicy-oci stands between a container engine and runc or crun. It changes what the engine asks for, and
 * then becomes the real runtime. */
#include "base/system_calls.h"
#include "netpolicy/oci/call.h"
#include "netpolicy/oci/capabilities.h"
#include "netpolicy/oci/create.h"
#include "netpolicy/oci/document.h"
#include "netpolicy/oci/hook.h"
#include "netpolicy/oci/record.h"
#include "netpolicy/oci/variables.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>

static const char help[] =
    "Usage: netpolicy-oci [--proxy SOCKET] [--profile NAME] [--runtime PATH] [--kubernetes] ARGUMENT...\n\n"
    "Wraps runc or crun, so that a container's only way out is credproxy.\n\n"
    "      --proxy SOCKET   the shared proxy; by default credproxy/control.sock in /run, or in\n"
    "                       $XDG_RUNTIME_DIR for a rootless engine\n"
    "      --profile NAME   the policy's profile for these containers; by default its top level\n"
    "      --runtime PATH   the real runtime, runc or crun; by default the first that is found\n"
    "      --kubernetes     each pod of containerd is one sandbox, with the profile of its namespace\n\n"
    "The other arguments are the runtime's. An engine calls this; `netpolicy register` tells it to.\n";

/* An engine describes each later process anew, from what it first asked for. */
static bool prepare_exec(const struct call *call, const char *record, struct error *error) {
    string_vector changes = {0};
    if (!container_variables_load(call->arena, record, &changes, error))
        return fail_within(error, "netpolicy-oci did not make this container");
    if (!call->process)
        return true;
    struct value *process = document_read(call->arena, call->process, error);
    if (!process || !capabilities_restrict(call->arena, process, &(string_vector){0}, error))
        return false;
    container_variables_apply(call->arena, &changes, process);
    return document_write(call->process, process, error);
}

/* The container inherits the filter, whatever its own is. Only a caller with no privilege must forgo new
 * ones. */
static bool restrict_calls(struct error *error) {
    return system_calls_restrict(FILTER_CONTAINER, error) ||
           (errno == EACCES && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
            system_calls_restrict(FILTER_CONTAINER, error));
}

/* An engine forces a deletion after a runtime has failed, which may have been before it read the hooks. */
static void prepare_deletion(const struct call *call) {
    struct error ignored; /* the runtime judges the id */
    const char *record = call->id && call->is_forced ? container_record_path(call, call->id, &ignored) : NULL;
    if (record)
        container_record_remove(record);
}

static bool prepare(const struct call *call, struct error *error) {
    if (call->kind == CALL_DELETE)
        prepare_deletion(call);
    if (call->kind != CALL_CREATE && call->kind != CALL_EXEC)
        return true;
    const char *record = container_record_path(call, call->id, error);
    mode_t mask = umask(022);
    bool is_prepared =
        record && (call->kind == CALL_CREATE ? create_prepare : prepare_exec)(call, record, error);
    umask(mask);
    return is_prepared && restrict_calls(error);
}

int main(int argc, char **argv) {
    static const struct command *const hooks[] = {&guard_hook, &forget_hook, NULL};
    for (size_t i = 0; argc > 1 && hooks[i]; i++)
        if (strcmp(argv[1], hooks[i]->name) == 0)
            return command_dispatch(&(struct program){.commands = hooks}, argc, argv);
    AUTO_ARENA struct arena arena = {0};
    struct call call = {&arena};
    struct error error;
    bool is_parsed = call_parse(&call, argv + (argc > 0), &error);
    if (is_parsed && call.kind == CALL_HELP)
        return fputs(help, stdout) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    if (is_parsed && prepare(&call, &error))
        call_pass_on(&call, &error);
    call_report(&call, &error);
    return EXIT_FAILURE;
}
