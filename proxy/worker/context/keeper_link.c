#include "proxy/worker/context/keeper_link.h"

#include "proxy/common/event/loop.h"

static _Thread_local struct channel *keeper;
static _Thread_local void (*on_order)(struct control_message *message);

static void on_message(void *unused, struct control_message *message) {
    if (message)
        on_order(message);
    else
        loop_stop(); /* the keeper still reads how the last calls to models ended */
}

void keeper_link_open(int socket, void (*obey)(struct control_message *message)) {
    on_order = obey;
    keeper = channel_new(loop_base(), socket, on_message, NULL);
}

void keeper_link_close(void) {
    channel_free(keeper);
    keeper = NULL;
}

void keeper_link_send(const struct control_message *message) {
    if (keeper)
        channel_send(keeper, message);
}

void keeper_link_offer(const struct control_message *message) {
    if (keeper)
        channel_offer(keeper, message);
}
