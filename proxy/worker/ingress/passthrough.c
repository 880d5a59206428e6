#include "proxy/worker/ingress/passthrough.h"

#include "proxy/worker/ingress/client_hello.h"
#include "proxy/worker/ingress/dispatch.h"

enum passthrough_result passthrough_consider(struct ingress *ingress) {
    const struct matcher *matcher = ingress->tenant->profile->matcher;
    if (!matcher_has_passthrough(matcher))
        return PASSTHROUGH_NOT;
    struct origin asked = ingress->origin;
    enum hello_result hello = client_hello_read(buffer_slice(&ingress->connection->input), &asked.host);
    if (hello == HELLO_INCOMPLETE)
        return PASSTHROUGH_UNDECIDED;
    /* Interception refuses these, or judges each request. */
    if (hello == HELLO_MALFORMED ||
        (ingress->is_host_fixed && !host_equals(&asked.host, &ingress->origin.host)))
        return PASSTHROUGH_NOT;

    struct verdict verdict = matcher_judge_tunnel(matcher, &asked);
    if (verdict.reason == REASON_NO_RULE)
        return PASSTHROUGH_NOT;
    /* Without a name, a shared server would answer for whichever site it likes. */
    if (!verdict.reason && hello == HELLO_NAMELESS && !asked.host.is_address)
        verdict.reason = REASON_HOST_MISMATCH;
    ingress->origin = asked;
    dispatch_tunnel(ingress, NULL, verdict);
    return PASSTHROUGH_TAKEN;
}
