#include "netpolicy/copy/listing.h"

#include "netpolicy/copy/describe.h"
#include "netpolicy/copy/escape.h"
#include "netpolicy/copy/kept.h"

#include <inttypes.h>
#include <time.h>

struct unit {
    uint64_t size;
    const char *name;
};

static const struct unit ages[] = {{86400, "d"}, {3600, "h"}, {60, "m"}, {1, "s"}};
static const struct unit sizes[] = {{1 << 30, " GiB"}, {1 << 20, " MiB"}, {1 << 10, " KiB"}, {1, " B"}};

static const char *in_units(struct arena *arena, uint64_t amount, const struct unit *unit) {
    while (unit->size > 1 && amount < 2 * unit->size)
        unit++;
    return arena_format(arena, "%" PRIu64 "%s", amount / unit->size, unit->name);
}

static uint64_t age_of(const struct copy *copy) {
    uint64_t now = (uint64_t)time(NULL);
    return now > copy->created ? now - copy->created : 0;
}

/* The borrowed objects are the user's own files under another name. */
static enum tree_verdict add_size(void *context, struct tree_node *node, struct error *error) {
    *(uint64_t *)context += node->stamp.size;
    return S_ISDIR(node->stamp.mode) && strcmp(node->path, "0/borrowed") != 0 ? TREE_KEEP : TREE_DROP;
}

static uint64_t size_of(struct copy *copy) {
    uint64_t size = 0;
    node_vector folders = {0};
    struct error ignored; /* what can be read is counted */
    tree_read(&copy->arena, &(struct tree_reading){&copy->data, 1, true, .judge = add_size, &size}, &folders,
              &ignored);
    return size;
}

void listing_print(void) {
    AUTO_ARENA struct arena arena = {0};
    string_vector names = store_list(&arena);
    if (names.count)
        printf("\n%-12s  %-4s  %-8s  %s\n", "COPY", "AGE", "SIZE", "OF");
    vector_each (name, &names) {
        AUTO_COPY struct copy copy;
        struct error error;
        copy_init(&copy);
        enum settlement settlement = kept_open(&copy, *name, STORE_READ, &error);
        if (settlement == SETTLED_FAILED)
            escape_print_line(stdout, "%-12s  %-4s  %-8s  (%s)", *name, "?", "?", error.text);
        else if (settlement != SETTLED_REMOVED)
            escape_print_line(stdout, "%-12s  %-4s  %-8s  %s%s%s", *name,
                              in_units(&arena, age_of(&copy), ages), in_units(&arena, size_of(&copy), sizes),
                              copy.folders.items[0].source, copy.folders.count > 1 ? " and more" : "",
                              copy.is_locked ? "" : " (in use)");
    }
}

static bool append_details(struct copy *copy, struct buffer *out, struct error *error) {
    buffer_append_format(out,
                         "\"age_seconds\":%" PRIu64 ",\"size_bytes\":%" PRIu64 ",\"in_use\":%s,\"folders\":[",
                         age_of(copy), size_of(copy), copy->is_locked ? "false" : "true");
    vector_each (folder, &copy->folders) {
        buffer_append(out, folder == copy->folders.items ? SLICE("") : SLICE(","));
        buffer_append_json_text(out, slice_of(folder->source));
    }
    buffer_append(out, SLICE("],"));
    AUTO_REVIEW struct review review = {0};
    if (!review_make(&review, copy, error))
        return false;
    describe_append_json(&review, out);
    return true;
}

void listing_append_json(struct buffer *out) {
    AUTO_ARENA struct arena arena = {0};
    string_vector names = store_list(&arena);
    const char *comma = "";
    buffer_append_byte(out, '[');
    vector_each (name, &names) {
        AUTO_COPY struct copy copy;
        struct error error;
        copy_init(&copy);
        enum settlement settlement = kept_open(&copy, *name, STORE_READ, &error);
        if (settlement == SETTLED_REMOVED)
            continue;
        buffer_append_format(out, "%s{\"name\":", comma);
        buffer_append_json_text(out, slice_of(*name));
        buffer_append_byte(out, ',');
        if (settlement == SETTLED_FAILED || !append_details(&copy, out, &error)) {
            buffer_append(out, SLICE("\"error\":"));
            buffer_append_json_text(out, slice_of(error.text));
        }
        buffer_append_byte(out, '}');
        comma = ",";
    }
    buffer_append_byte(out, ']');
}
