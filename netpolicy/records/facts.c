#include "netpolicy/records/facts.h"

#include "base/file.h"

#include <errno.h>
#include <stdlib.h>

enum {
    FACTS_VERSION = 1
};

/* In the record, the fact's path and text follow this header. */
struct stored_fact {
    uint16_t version;
    uint16_t kind;
    uint32_t mount;
    uint32_t number;
    uint32_t path_length;
    uint32_t text_length;
};

void facts_add(struct arena *arena, fact_vector *facts, struct fact fact) {
    fact.path = arena_format(arena, "%s", fact.path ? fact.path : "");
    fact.text.data = arena_copy(arena, fact.text.data, fact.text.length);
    vector_push(arena, facts, fact);
}

const struct fact *facts_find(const fact_vector *facts, enum fact_kind kind, const char *path) {
    vector_each (fact, facts)
        if (fact->kind == kind && (!path || strcmp(fact->path, path) == 0))
            return fact;
    return NULL;
}

const struct fact *facts_find_in(const fact_vector *facts, enum fact_kind kind, unsigned mount) {
    vector_each (fact, facts)
        if (fact->kind == kind && fact->mount == mount)
            return fact;
    return NULL;
}

struct identity facts_owner(const fact_vector *facts, unsigned mount) {
    char *rest = (char *)facts_find_in(facts, FACT_OWNER, mount)->text.data;
    uid_t user = (uid_t)strtoul(rest, &rest, 10);
    return (struct identity){user, (gid_t)strtoul(rest, NULL, 10)};
}

bool facts_write(int record, const struct fact *facts, size_t count) {
    AUTO_BUFFER struct buffer out = {0};
    for (size_t i = 0; i < count; i++) {
        struct slice path = slice_of(facts[i].path);
        struct stored_fact stored = {.version = FACTS_VERSION,
                                     .kind = (uint16_t)facts[i].kind,
                                     .mount = facts[i].mount,
                                     .number = facts[i].number,
                                     .path_length = (uint32_t)path.length,
                                     .text_length = (uint32_t)facts[i].text.length};
        buffer_append(&out, (struct slice){(const char *)&stored, sizeof stored});
        buffer_append(&out, path);
        buffer_append(&out, facts[i].text);
    }
    return descriptor_write(record, buffer_slice(&out));
}

/* A last fact that is cut short is ignored, since a crash can leave one. */
bool facts_read(struct arena *arena, int record, fact_vector *facts) {
    AUTO_BUFFER struct buffer content = {0};
    if (!descriptor_read_whole(record, &content))
        return false;
    struct stored_fact stored;
    for (struct slice rest = buffer_slice(&content); rest.length >= sizeof stored;) {
        memcpy(&stored, rest.data, sizeof stored);
        rest = slice_skip(rest, sizeof stored);
        if (stored.version > FACTS_VERSION) {
            errno = EPROTONOSUPPORT;
            return false;
        }
        if (!stored.version || stored.kind >= FACT_KIND_COUNT ||
            (size_t)stored.path_length + stored.text_length > rest.length)
            break;
        struct fact fact = {.kind = stored.kind,
                            .mount = stored.mount,
                            .path = arena_copy(arena, rest.data, stored.path_length),
                            .text = {arena_copy(arena, rest.data + stored.path_length, stored.text_length),
                                     stored.text_length},
                            .number = stored.number};
        vector_push(arena, facts, fact);
        rest = slice_skip(rest, (size_t)stored.path_length + stored.text_length);
    }
    return true;
}

uid_t facts_inside_id(const fact_vector *facts) {
    return facts_find(facts, FACT_IMAGE, NULL) ? 0 : INSIDE_ID;
}
