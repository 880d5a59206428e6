#include "netpolicy/session/advice.h"

enum {
    SHOWN_LIMIT = 10,
    REQUEST_SIZE_LIMIT = 300,
};

void advice_append(const struct execution *execution, struct buffer *out) {
    const struct summary *refusals = &execution->result.refusals;
    bool can_be_allowed = false;
    for (size_t i = 0; i < refusals->items.count && i < SHOWN_LIMIT; i++) {
        const struct refusal *refusal = &refusals->items.items[i];
        buffer_append_format(out, "The sandbox's network policy refused %.*s: %s", REQUEST_SIZE_LIMIT,
                             refusal->what, refusal->why);
        if (refusal->rule[0])
            summary_append_remedy(refusal, execution->has_private_proxy, out);
        buffer_append_byte(out, '\n');
        can_be_allowed |= refusal->rule[0] != 0;
    }
    if (refusals->items.count > SHOWN_LIMIT)
        buffer_append(out, SLICE("It refused more requests than these.\n"));
    if (refusals->items.count)
        buffer_append_format(out,
                             "Retrying now will not help, and the policy cannot be changed from inside the "
                             "sandbox. If the task needs this, %s.\n",
                             can_be_allowed ? "ask the user to allow it as shown above"
                                            : "tell the user what was refused and why");
    if (execution->has_heard_question && execution->result.has_timed_out)
        buffer_append(out,
                      SLICE("A request of the sandbox was held for a person's approval while this ran, which "
                            "may be why the time ran out. Tell the user, who can see such requests with "
                            "`credproxy pending`, and then run it again with a longer time limit.\n"));
}
