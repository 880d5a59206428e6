#include "netpolicy/git/packed_refs.h"

#include "base/table.h"

struct packed_ref {
    struct slice name;
    struct slice object;
};

struct packed_refs {
    VECTOR(struct packed_ref) list;
    struct table by_name;
};

/* What a tag points to is left out: without the header that promises it, git looks that up, and sorts. */
static void parse(struct arena *arena, struct slice text, struct packed_refs *refs) {
    while (text.length) {
        struct slice line = slice_take_until(&text, '\n');
        struct slice object = slice_take_until(&line, ' ');
        if (line.length && slice_is_word(object, ""))
            vector_push(arena, &refs->list, ((struct packed_ref){line, object}));
    }
    vector_each (ref, &refs->list)
        if (!table_get(&refs->by_name, NULL, ref->name))
            table_put(&refs->by_name, NULL, ref->name, ref);
}

static bool has_same(const struct packed_refs *refs, const struct packed_ref *ref) {
    const struct packed_ref *found = table_get(&refs->by_name, NULL, ref->name);
    return found && slice_equals(found->object, ref->object);
}

static void append_ref(struct buffer *out, const struct packed_ref *ref) {
    buffer_append_format(out, "%.*s %.*s\n", SLICE_ARGS(ref->object), SLICE_ARGS(ref->name));
}

void packed_refs_merge(struct slice base, struct slice inside, struct slice outside, struct buffer *merged) {
    AUTO_ARENA struct arena arena = {0};
    struct packed_refs old = {0};
    struct packed_refs ours = {0};
    struct packed_refs theirs = {0};
    parse(&arena, base, &old);
    parse(&arena, inside, &ours);
    parse(&arena, outside, &theirs);
    vector_each (ref, &ours.list)
        if (!has_same(&old, ref))
            append_ref(merged, ref);
    vector_each (ref, &theirs.list) {
        const struct packed_ref *our = table_get(&ours.by_name, NULL, ref->name);
        if (our ? has_same(&old, our) : !has_same(&old, ref))
            append_ref(merged, ref);
    }
    table_free(&old.by_name);
    table_free(&ours.by_name);
    table_free(&theirs.by_name);
}
