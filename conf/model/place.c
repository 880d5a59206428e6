#include "conf/model/place.h"

const char *place_format(struct arena *arena, const struct place *place) {
    return place->line ? arena_format(arena, "%s:%u:%u", place->file, place->line, place->column)
                       : place->file;
}

void error_add_place(struct error *error, const struct place *place) {
    AUTO_ARENA struct arena arena = {0};
    error_add_context(error, "%s", place_format(&arena, place));
    error->line = place->line;
}
