#include "base/json_writer.h"
#include "base/units.h"
#include "netpolicy/commands/commands.h"
#include "netpolicy/commands/launch_details.h"
#include "netpolicy/copy/escape.h"
#include "netpolicy/copy/listing.h"
#include "netpolicy/limits/cgroup.h"
#include "netpolicy/sandbox/log.h"

#include <stdlib.h>

enum {
    FOLDER_WIDTH = 32,
    COMMAND_WIDTH = 60,
};

#define ELLIPSIS "..."

static void write_details(struct json_writer *json, const struct launch_details *details) {
    if (!details) {
        json_write_null(JSON_KEY(json, "age_seconds"));
        json_write_null(JSON_KEY(json, "folder"));
        json_write_null(JSON_KEY(json, "command"));
        return;
    }
    json_write_number(JSON_KEY(json, "age_seconds"), details->age_seconds);
    json_write_string(JSON_KEY(json, "folder"), details->folder);
    json_write_strings(JSON_KEY(json, "command"), &details->command);
}

static void print_json(const registration_vector *sandboxes, const struct table *all_details) {
    AUTO_BUFFER struct buffer out = {0};
    struct json_writer json = {&out};
    json_begin_object(&json);
    json_begin_array(JSON_KEY(&json, "sandboxes"));
    vector_each (sandbox, sandboxes) {
        json_begin_object(&json);
        json_write_string(JSON_KEY(&json, "id"), sandbox->id);
        json_write_number(JSON_KEY(&json, "uid"), sandbox->user);
        json_write_string(JSON_KEY(&json, "name"), sandbox->name);
        write_details(&json, launch_details_find(all_details, sandbox));
        json_end_object(&json);
    }
    json_end_array(&json);
    listing_write_json(JSON_KEY(&json, "copies"));
    json_end_object(&json);
    puts(buffer_string(&out));
}

static bool continues_character(char byte) {
    return (byte & 0xc0) == 0x80;
}

static int count_characters(struct slice text) {
    int count = 0;
    for (size_t i = 0; i < text.length; i++)
        count += !continues_character(text.data[i]);
    return count;
}

static struct slice first_characters(struct slice text, int count) {
    size_t length = 0;
    while (length < text.length && (continues_character(text.data[length]) || count-- > 0))
        length++;
    return slice_first(text, length);
}

/* Of a long path, the end says most. */
static const char *show_folder(struct arena *arena, const char *folder) {
    AUTO_BUFFER struct buffer escaped = {0};
    escape_append(&escaped, slice_of(folder), false);
    struct slice text = buffer_slice(&escaped);
    int excess = count_characters(text) - FOLDER_WIDTH;
    if (excess > 0)
        text = slice_skip(text, first_characters(text, excess + (int)strlen(ELLIPSIS)).length);
    return arena_format(arena, "%s%.*s", excess > 0 ? ELLIPSIS : "", SLICE_ARGS(text));
}

static const char *show_command(struct arena *arena, const string_vector *command) {
    AUTO_BUFFER struct buffer quoted = {0};
    AUTO_BUFFER struct buffer escaped = {0};
    vector_each (word, command) {
        buffer_append(&quoted, word == command->items ? SLICE("") : SLICE(" "));
        buffer_append_shell_word(&quoted, slice_of(*word));
    }
    escape_append(&escaped, buffer_slice(&quoted), false);
    struct slice text = buffer_slice(&escaped);
    bool is_long = count_characters(text) > COMMAND_WIDTH;
    if (is_long)
        text = first_characters(text, COMMAND_WIDTH - (int)strlen(ELLIPSIS));
    return arena_format(arena, "%.*s%s", SLICE_ARGS(text), is_long ? ELLIPSIS : "");
}

enum column {
    COLUMN_ID,
    COLUMN_USER,
    COLUMN_NAME,
    COLUMN_AGE,
    COLUMN_FOLDER,
    COLUMN_COMMAND,
    COLUMN_COUNT,
};

struct row {
    const char *cells[COLUMN_COUNT];
};

/* No cell is empty, so that a script can split a line at its spaces. */
static struct row make_row(struct arena *arena, const struct registration *sandbox,
                           const struct launch_details *details) {
    return (struct row){{
        [COLUMN_ID] = sandbox->id,
        [COLUMN_USER] = arena_format(arena, "%u", sandbox->user),
        [COLUMN_NAME] = sandbox->name[0] ? sandbox->name : "-",
        [COLUMN_AGE] = details ? arena_format(arena, "%s", units_format_age(details->age_seconds).text) : "-",
        [COLUMN_FOLDER] = details && details->folder ? show_folder(arena, details->folder) : "-",
        [COLUMN_COMMAND] = details ? show_command(arena, &details->command) : "-",
    }};
}

static void print_table(struct arena *arena, const registration_vector *sandboxes,
                        const struct table *all_details) {
    VECTOR(struct row) rows = {0};
    vector_push(arena, &rows, ((struct row){{"ID", "UID", "NAME", "AGE", "FOLDER", "COMMAND"}}));
    vector_each (sandbox, sandboxes)
        vector_push(arena, &rows, make_row(arena, sandbox, launch_details_find(all_details, sandbox)));
    int widths[COLUMN_COUNT] = {[COLUMN_ID] = 12, [COLUMN_USER] = 6};
    vector_each (row, &rows)
        for (size_t i = 0; i < COLUMN_COUNT; i++) {
            int width = count_characters(slice_of(row->cells[i]));
            widths[i] = width > widths[i] ? width : widths[i];
        }
    vector_each (row, &rows) {
        for (size_t i = 0; i < COLUMN_COMMAND; i++)
            printf("%s%*s  ", row->cells[i], widths[i] - count_characters(slice_of(row->cells[i])), "");
        puts(row->cells[COLUMN_COMMAND]);
    }
    listing_print();
}

static int run(struct invocation *invocation) {
    bool is_json = false;
    invocation_parse(invocation, (const struct flag[]){{"json", &is_json}, {0}});
    log_show_left(NULL);
    cgroup_remove_abandoned(SIZE_MAX);
    registration_vector sandboxes = registry_list(&invocation->arena, NULL);
    AUTO_TABLE struct table all_details = launch_details_read_all(&invocation->arena);
    if (is_json)
        print_json(&sandboxes, &all_details);
    else
        print_table(&invocation->arena, &sandboxes, &all_details);
    return EXIT_SUCCESS;
}

const struct command list_command = {
    .name = "list",
    .usage = "[--json]",
    .summary = "List your running sandboxes (for root, everyone's) and your kept copies",
    .details =
        "      --json           one JSON object, with whole commands and folders, and each copy's changes\n",
    .examples = {{"See what is running, where, and for how long", "netpolicy list"},
                 {"The same, for a script", "netpolicy list --json"}},
    .run = run,
    .usage_status = EXIT_USAGE,
};
