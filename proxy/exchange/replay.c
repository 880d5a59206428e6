#include "proxy/exchange/replay.h"

void replay_add(struct replay *replay, struct slice data, struct share *share) {
    if (!replay->is_lost && buffer_length(&replay->body) + data.length <= REPLAY_LIMIT &&
        share_borrow(share, data.length))
        buffer_append(&replay->body, data);
    else
        replay_drop(replay, share);
}

void replay_drop(struct replay *replay, struct share *share) {
    replay->is_lost = true;
    buffer_free(&replay->body);
    share_repay(share);
}
