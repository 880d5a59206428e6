#include "netpolicy/gate/tips.h"

#include "base/file.h"

enum {
    TIP_LIMIT = 100 * 1000,
    REF_SIZE_LIMIT = 80,
};

/* False if it is no branch, or has had this value before. */
static bool note_value(const struct gate_place *place, struct buffer *line) {
    struct table *tips = &place->gate->seen_tips;
    const char *name = place->path + place->git_length;
    AUTO_BUFFER struct buffer value = {0};
    if (place->role != ROLE_REF || place->is_lock || !path_below("/refs/heads", name) ||
        tips->count >= TIP_LIMIT || place_read(place, strlen(place->path), "", REF_SIZE_LIMIT, &value) != 0 ||
        !slice_is_word(slice_trim(buffer_slice(&value)), ""))
        return false;
    buffer_append_format(line, "%.*s %s", SLICE_ARGS(slice_trim(buffer_slice(&value))), name + 1);
    if (table_get(tips, place->folder, buffer_slice(line)))
        return false;
    table_put(tips, place->folder, buffer_slice(line), tips);
    return true;
}

void tips_before_change(const struct gate_place *place) {
    AUTO_BUFFER struct buffer line = {0};
    if (!note_value(place, &line))
        return;
    AUTO_FREE char *git_folder = memory_format("%.*s", (int)place->git_length, place->path);
    place->gate->note_tip(git_folder, buffer_string(&line));
}

void tips_after_change(const struct gate_place *place) {
    AUTO_BUFFER struct buffer line = {0};
    note_value(place, &line);
}
