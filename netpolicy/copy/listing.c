#include "netpolicy/copy/listing.h"

#include "base/units.h"
#include "netpolicy/copy/describe.h"
#include "netpolicy/copy/escape.h"
#include "netpolicy/copy/kept.h"

#include <time.h>

static uint64_t age_of(const struct copy *copy) {
    uint64_t now = (uint64_t)time(NULL);
    return now > copy->created ? now - copy->created : 0;
}

/* Borrowed git objects are not counted, since they are the user's own files under another name. */
static enum tree_verdict add_size(void *context, struct tree_node *node, struct error *error) {
    *(uint64_t *)context += node->stamp.size;
    return S_ISDIR(node->stamp.mode) && strcmp(node->path, "0/borrowed") != 0 ? TREE_KEEP : TREE_DROP;
}

static uint64_t size_of(struct copy *copy) {
    uint64_t size = 0;
    node_vector folders = {0};
    struct error ignored; /* a part that cannot be read is left out of the size */
    tree_read(
        &copy->arena,
        &(struct tree_reading){
            .tops = &copy->data, .top_count = 1, .wants_stamps = true, .judge = add_size, .context = &size},
        &folders, &ignored);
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
                              units_format_age(age_of(&copy)).text, units_format_size(size_of(&copy)).text,
                              copy.folders.items[0].source, copy.folders.count > 1 ? " and more" : "",
                              copy.is_locked ? "" : " (in use)");
    }
}

string_vector listing_find_idle(struct arena *arena, const char *folder) {
    string_vector names = store_list(arena);
    string_vector found = {0};
    vector_each (name, &names) {
        AUTO_COPY struct copy copy;
        struct error ignored; /* `list` reports a damaged copy */
        copy_init(&copy);
        if (store_open(&copy, *name, STORE_READ, &ignored) && copy.is_locked && copy.folders.count &&
            strcmp(copy.folders.items[0].source, folder) == 0)
            vector_push(arena, &found, *name);
        copy_act_as_caller(&copy);
    }
    return found;
}

static bool write_details(struct json_writer *json, struct copy *copy, struct error *error) {
    json_write_number(JSON_KEY(json, "age_seconds"), age_of(copy));
    json_write_number(JSON_KEY(json, "size_bytes"), size_of(copy));
    json_write_boolean(JSON_KEY(json, "in_use"), !copy->is_locked);
    json_begin_array(JSON_KEY(json, "folders"));
    vector_each (folder, &copy->folders)
        json_write_string(json, folder->source);
    json_end_array(json);
    AUTO_REVIEW struct review review = {0};
    if (!review_make(&review, copy, error))
        return false;
    describe_write_json(json, &review);
    return true;
}

void listing_write_json(struct json_writer *json) {
    AUTO_ARENA struct arena arena = {0};
    string_vector names = store_list(&arena);
    json_begin_array(json);
    vector_each (name, &names) {
        AUTO_COPY struct copy copy;
        struct error error;
        copy_init(&copy);
        enum settlement settlement = kept_open(&copy, *name, STORE_READ, &error);
        if (settlement == SETTLED_REMOVED)
            continue;
        json_begin_object(json);
        json_write_string(JSON_KEY(json, "name"), *name);
        if (settlement == SETTLED_FAILED || !write_details(json, &copy, &error))
            json_write_string(JSON_KEY(json, "error"), error.text);
        json_end_object(json);
    }
    json_end_array(json);
}
