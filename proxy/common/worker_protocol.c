#include "proxy/common/worker_protocol.h"

#include <inttypes.h>

struct digest_text quota_name(const struct quota *quota) {
    AUTO_FREE char *text = memory_format("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %s",
                                         quota->count, quota->period_ms, quota->budget.most.tokens,
                                         quota->budget.most.usd, quota->budget.period, quota->key);
    return digest_as_text(digest_of(slice_of(text)));
}
