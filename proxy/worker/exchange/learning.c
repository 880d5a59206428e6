#include "proxy/worker/exchange/learning.h"

#include "proxy/worker/context/keeper_link.h"

enum {
    PATH_COUNT_LIMIT = 10000, /* past this the launcher hears only origins, which give wider rules */
    NOTE_COUNT_LIMIT = 20000,
    PATH_LENGTH_LIMIT = 300,
};

/* A cut inside a segment could leave half an escape, or a name that was never asked for. */
static struct slice whole_segments(struct slice path, size_t limit) {
    struct slice start = slice_first(path, limit);
    while (start.length && start.length < path.length && start.data[start.length - 1] != '/')
        start.length--;
    return start;
}

void learning_note(struct tenant *tenant, struct slice method, const struct url *url) {
    AUTO_BUFFER struct buffer text = {0};
    buffer_append(&text, method);
    origin_append(&url->origin, &text);
    buffer_append(
        &text, whole_segments(url->path, tenant->learned.count < PATH_COUNT_LIMIT ? PATH_LENGTH_LIMIT : 1));
    if (tenant->learned.count == NOTE_COUNT_LIMIT || table_get(&tenant->learned, NULL, buffer_slice(&text)))
        return;
    table_put(&tenant->learned, NULL, buffer_slice(&text), tenant);
    keeper_link_send(&(struct control_message){
        CONTROL_LEARNED, {slice_of(tenant->name), method, slice_skip(buffer_slice(&text), method.length)}});
}
