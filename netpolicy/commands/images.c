#include "base/file.h"
#include "base/folder.h"
#include "base/json_writer.h"
#include "base/units.h"
#include "netpolicy/commands/commands.h"
#include "netpolicy/images/description.h"
#include "netpolicy/images/inventory.h"
#include "netpolicy/images/jail.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SHORT_DIGEST_DIGITS = 12
};

static void print_json(const listed_image_vector *images) {
    AUTO_BUFFER struct buffer text = {0};
    struct json_writer json = {&text};
    json_begin_array(&json);
    vector_each (image, images) {
        json_begin_object(&json);
        json_write_string(JSON_KEY(&json, "name"), image->name);
        json_write_string(JSON_KEY(&json, "digest"), image->digest);
        json_write_boolean(JSON_KEY(&json, "snapshot"), image->is_snapshot);
        json_write_number(JSON_KEY(&json, "size"), image->cached.size);
        json_write_signed(JSON_KEY(&json, "last_used"), image->cached.used);
        json_write_boolean(JSON_KEY(&json, "in_use"), image->cached.is_in_use);
        json_end_object(&json);
    }
    json_end_array(&json);
    puts(buffer_string(&text));
}

static void print_table(const listed_image_vector *images) {
    print_line("%-12s  %-8s  %-8s  %-6s  %s", "DIGEST", "KIND", "SIZE", "USED", "NAME");
    vector_each (image, images) {
        time_t age = time(NULL) - image->cached.used;
        print_line("%-12.*s  %-8s  %-8s  %-6s  %s", SHORT_DIGEST_DIGITS,
                   image->digest ? digest_digits(image->digest) : "-",
                   image->is_snapshot ? "snapshot" : "cached", units_format_size(image->cached.size).text,
                   image->cached.is_in_use ? "in use" : units_format_age(age > 0 ? (uint64_t)age : 0).text,
                   image->name ? image->name : "-");
    }
}

static bool list(const struct store *store, bool is_json) {
    listed_image_vector images = inventory_list(store);
    (is_json ? print_json : print_table)(&images);
    return true;
}

static bool pull(const struct store *store, const char *reference, struct error *error) {
    struct image image;
    if (!image_pull(store->arena, reference, &store->ids, &image, error))
        return false;
    image_close(&image);
    puts(image.digest);
    return true;
}

static bool prune(const struct store *store, uint64_t unused_ms, struct error *error) {
    string_vector removed = inventory_prune(store, unused_ms);
    vector_each (digest, &removed)
        puts(*digest);
    return image_store_clear_stranded(store, error);
}

static int run_images(struct invocation *invocation) {
    bool is_json = false;
    const char *unused_for = NULL;
    invocation_parse(invocation,
                     (const struct flag[]){{"json", &is_json}, {"unused-for", .value = &unused_for}, {0}});
    const char *action = invocation->argument_count ? invocation->arguments[0] : "list";
    const char *operand = invocation->argument_count == 2 ? invocation->arguments[1] : NULL;
    bool is_list = strcmp(action, "list") == 0;
    bool is_prune = strcmp(action, "prune") == 0;
    bool is_pull = strcmp(action, "pull") == 0;
    uint64_t unused_ms = 0;
    if (!is_list && !is_prune && !is_pull && strcmp(action, "remove") != 0)
        invocation_reject(invocation, "'%s' is not one of list, pull, remove and prune", action);
    if ((is_list || is_prune) == (operand != NULL))
        invocation_reject(invocation, "%s takes %s image", action, operand ? "no" : "one");
    if ((is_json && !is_list) || (unused_for && !is_prune))
        invocation_reject(invocation, "--json is for the list, and --unused-for is for prune");
    if (unused_for && !slice_to_milliseconds(slice_of(unused_for), &unused_ms))
        invocation_reject(invocation, "--unused-for takes a time such as 7d, not '%s'", unused_for);

    struct image_ids ids = ids_for_images();
    struct store store;
    struct error error;
    bool is_done = image_store_open(&invocation->arena, &ids, &store, &error) &&
                   (is_list    ? list(&store, is_json)
                    : is_prune ? prune(&store, unused_ms, &error)
                    : is_pull  ? pull(&store, operand, &error)
                               : inventory_remove(&store, operand, &error));
    return error_report(is_done, &error, EXIT_FAILURE);
}

const struct command images_command = {
    .name = "images",
    .usage = "[--json | pull IMAGE | remove IMAGE | prune [--unused-for TIME]]",
    .summary = "List, fetch or remove your cached images and snapshots",
    .details = "  --json             Print the list as JSON\n"
               "  pull IMAGE         Fetch it anew, even if it is cached, and print its digest\n"
               "  remove IMAGE       Remove a cached image, by name or digest, or a snapshot\n"
               "  prune              Remove each cached image that no sandbox is using; snapshots stay\n"
               "  --unused-for TIME  Prune only what has not been used for this long",
    .examples = {{"See what is cached", "netpolicy images"},
                 {"Free the disk of what has not been used for a week",
                  "netpolicy images prune --unused-for 7d"}},
    .run = run_images,
    .usage_status = EXIT_USAGE,
    .most_operands = 2,
};

static int run_describe(struct invocation *invocation) {
    AUTO_CLOSE int layout = folder_open(AT_FDCWD, JAIL_INPUT);
    AUTO_BUFFER struct buffer description = {0};
    struct error error = {"cannot write the description"};
    bool is_done = description_read_layout(layout, &description, &error) &&
                   descriptor_write(STDOUT_FILENO, buffer_slice(&description));
    _exit(error_report(is_done, &error, EXIT_FAILURE)); /* the leak sanitizer cannot work in the jail */
}

const struct command describe_image_command = {.name = DESCRIBE_COMMAND, .run = run_describe};
