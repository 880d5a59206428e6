#include "conf/model/reason.h"
#include "netpolicy/sandbox/summary.h"
#include "tests/unit/support.h"

static void refuse(struct summary *summary, const char *what, enum reason reason, const char *detail) {
    AUTO_FREE char *why = memory_format("%s: %s", reasons[reason].cause, detail);
    summary_add(summary,
                &(struct control_message){CONTROL_REFUSED, {SLICE("box"), slice_of(what), slice_of(why)}});
}

Test(summary, telemetry_is_one_item_for_each_host_and_is_not_notable) {
    struct summary summary = {0};
    struct summary passed = {0};
    AUTO_BUFFER struct buffer packed = {0};
    refuse(&summary, "POST https://a.test/log/1", REASON_TELEMETRY, "a.test");
    refuse(&summary, "POST https://a.test/log/2", REASON_TELEMETRY, "a.test");
    refuse(&summary, "dns:b.test", REASON_TELEMETRY, "b.test");
    cr_assert_eq(summary_count_notable(&summary), 0);
    refuse(&summary, "dns:c.test", REASON_DENY_RULE, "c.test");
    summary_pack(&summary, &packed);
    summary_unpack(&passed, buffer_slice(&packed));
    cr_assert_eq(passed.items.count, 3);
    cr_assert_eq(summary_count_notable(&passed), 1);
    cr_assert_str_eq(refusal_telemetry_host(&passed.items.items[1]), "b.test");
    summary_free(&summary);
    summary_free(&passed);
}
