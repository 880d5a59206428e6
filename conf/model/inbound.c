#include "conf/model/inbound.h"

const char *inbound_format(struct arena *arena, const struct inbound *inbound) {
    return inbound->has_source
               ? arena_format(arena, "%u %s", inbound->port, range_format(&inbound->source).text)
               : arena_format(arena, "%u", inbound->port);
}

bool inbound_parse(struct slice text, struct inbound *inbound) {
    struct slice port = slice_take_until(&text, ' ');
    *inbound = (struct inbound){.has_source = text.length > 0};
    return port_parse(port, &inbound->port) && (!text.length || !range_parse(text, &inbound->source));
}
