#include "conf/model/inbound.h"

const char *inbound_format(struct arena *arena, const inbound_vector *all) {
    string_vector texts = {0};
    vector_each (inbound, all)
        vector_push(arena, &texts,
                    arena_format(arena, "%u %s", inbound->port,
                                 inbound->has_source ? range_format(&inbound->source).text : ""));
    return strings_join(arena, &texts, ",");
}

inbound_vector inbound_parse(struct arena *arena, struct slice text) {
    inbound_vector all = {0};
    while (text.length) {
        struct slice source = slice_take_until(&text, ',');
        struct slice port = slice_take_until(&source, ' ');
        struct inbound inbound = {.has_source = source.length > 0};
        if (port_parse(port, &inbound.port) && (!source.length || !range_parse(source, &inbound.source)))
            vector_push(arena, &all, inbound);
    }
    return all;
}
