#include "netpolicy/gate/tips.h"

#include "base/file.h"

enum {
    TIP_LIMIT = 100 * 1000,
    REF_SIZE_LIMIT = 80,
};

/* Remembers the ref's present value. It returns false if the place is no local ref, or if the value was seen
 * before. */
static bool note_value(const struct gate_place *place, struct buffer *line) {
    struct table *tips = &place->gate->seen_tips;
    const char *name = place->path + place->git_length;
    AUTO_BUFFER struct buffer value = {0};
    if (place->role != ROLE_REF || place->is_lock || place->holds_remotes || !path_below("/refs", name) ||
        tips->count >= TIP_LIMIT || place_read(place, strlen(place->path), "", REF_SIZE_LIMIT, &value) != 0 ||
        !slice_is_word(slice_trim(buffer_slice(&value)), ""))
        return false;
    buffer_append_format(line, "%.*s %s", SLICE_ARGS(slice_trim(buffer_slice(&value))), name + 1);
    if (!table_add(tips, place->folder, buffer_slice(line), tips))
        return false;
    return true;
}

void tips_before_change(const struct gate_place *place) {
    AUTO_BUFFER struct buffer line = {0};
    if (!note_value(place, &line))
        return;
    AUTO_FREE char *git_folder = memory_format("%.*s", (int)place->git_length, place->path);
    place->gate->record(FACT_LATER_TIP, git_folder, buffer_string(&line));
}

void tips_after_change(const struct gate_place *place) {
    AUTO_BUFFER struct buffer line = {0};
    note_value(place, &line);
}

void tips_note_writing(const struct gate_place *place) {
    struct table *seen = &place->gate->seen_tips;
    struct slice git_folder = {place->path, place->common_length};
    if (!place->holds_remotes || place->is_lock || table_get(seen, NULL, git_folder))
        return;
    table_put(seen, NULL, git_folder, seen);
    AUTO_FREE char *path = memory_format("%.*s", SLICE_ARGS(git_folder));
    place->gate->record(FACT_OWN_REMOTES, path, "");
}
