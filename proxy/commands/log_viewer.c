#include "proxy/commands/log_viewer.h"

#include "base/error.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    OPEN_LIMIT = 100000,
    SHOWN_LIMIT = 400, /* bytes of one value, so that a long URL cannot push the verdict off its line */
};

struct request {
    struct list link;
    json_t *decision;
};

static const char *text_in(const json_t *line, const char *key) {
    const char *text = json_string_value(json_object_get(line, key));
    return text ? text : "";
}

/* Escapes all but printable ASCII, since Unicode has marks that reorder a line. */
static void append_shown(struct buffer *out, struct slice text) {
    buffer_append_percent_encoded(out, slice_first(text, SHOWN_LIMIT), " !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~");
    buffer_append(out, text.length > SHOWN_LIMIT ? SLICE("...") : SLICE(""));
}

static void append_member(struct buffer *out, const char *label, const json_t *line, const char *key) {
    const json_t *value = json_object_get(line, key);
    if (!json_is_string(value) && !json_is_number(value) && !json_is_false(value))
        return;
    append_shown(out, slice_of(label));
    append_shown(out, json_text(value));
    if (json_is_integer(value))
        buffer_append_format(out, "%lld", (long long)json_integer_value(value));
    else if (json_is_real(value))
        buffer_append_format(out, "%.6f", json_real_value(value));
    else if (json_is_false(value))
        buffer_append(out, SLICE("no"));
}

/* As `status` shows it. The caller frees it. */
static char *name_in(const json_t *line) {
    if (json_object_get(line, "pod"))
        return memory_format("%s/%s", text_in(line, "namespace"), text_in(line, "pod"));
    return memory_format("%s", text_in(line, json_object_get(line, "container") ? "container" : "name"));
}

static bool is_of_container(const json_t *line) {
    return json_object_get(line, "container") || json_object_get(line, "pod");
}

static void print_entry(const json_t *line, const char *kind, struct buffer *rest) {
    const char *time = text_in(line, "time");
    AUTO_FREE char *name = name_in(line);
    AUTO_FREE char *start = memory_format("%.10s %.8s  %-12s  %-6s", time, strlen(time) > 10 ? time + 11 : "",
                                          is_of_container(line) ? name : text_in(line, "sandbox"), kind);
    AUTO_BUFFER struct buffer shown = {0};
    append_shown(&shown, slice_of(start));
    print_line("%s %s", buffer_string(&shown), buffer_string(rest));
}

static void print_event(json_t *line) {
    AUTO_BUFFER struct buffer text = {0};
    for (void *member = json_object_iter(line); member; member = json_object_iter_next(line, member)) {
        const char *key = json_object_iter_key(member);
        AUTO_FREE char *label = memory_format(" %s=", key);
        if (!strstr(" time= event= container= namespace= pod=", label) &&
            (is_of_container(line) || strcmp(key, "sandbox") != 0))
            append_member(&text, label, line, key);
    }
    print_entry(line, text_in(line, "event"), &text);
}

static void print_request(const json_t *decision, const json_t *outcome) {
    AUTO_BUFFER struct buffer text = {0};
    bool is_denied = strcmp(text_in(decision, "decision"), "deny") == 0;
    append_member(&text, " ", decision, "method");
    append_member(&text, " ", decision, "url");
    append_member(&text, is_denied ? "  " : "  secret=", decision, is_denied ? "reason" : "secret");
    append_member(&text, ": ", decision, "detail");
    append_member(&text, "  repeats=", decision, "repeats");
    append_member(&text, "  status=", outcome, "status");
    append_member(&text, " ms=", outcome, "ms");
    append_member(&text, " error=", outcome, "error");
    append_member(&text, ": ", outcome, "detail");
    buffer_append(&text, is_denied || outcome ? SLICE("") : SLICE("  (open)"));
    print_entry(decision, is_denied ? "DENY" : "allow", &text);
}

static void forget(struct viewer *viewer, struct request *request) {
    table_remove(&viewer->by_id, NULL, slice_of(text_in(request->decision, "id")));
    list_remove(&request->link);
    json_decref(request->decision);
    free(request);
}

void viewer_show_open(struct viewer *viewer) {
    list_each (link, &viewer->open) {
        if (!viewer->is_json)
            print_request(CONTAINER_OF(link, struct request, link)->decision, NULL);
        list_append(&viewer->shown, link);
    }
}

static void remember(struct viewer *viewer, json_t *decision) {
    if (viewer->by_id.count == OPEN_LIMIT) { /* a proxy that died never logs its requests' outcomes */
        viewer_show_open(viewer);
        forget(viewer, CONTAINER_OF(list_first(&viewer->shown), struct request, link));
    }
    struct request *request = memory_new(sizeof *request);
    request->decision = json_incref(decision);
    table_put(&viewer->by_id, NULL, slice_of(text_in(decision, "id")), request);
    list_append(&viewer->open, &request->link);
}

static bool is_wanted(struct viewer *viewer, const json_t *line) {
    struct slice id = slice_of(text_in(line, "sandbox"));
    bool is_named = table_get(&viewer->named, NULL, id) != NULL;
    AUTO_FREE char *name = viewer->sandbox && !is_named ? name_in(line) : NULL;
    if (name && strcmp(name, viewer->sandbox) == 0) {
        table_put(&viewer->named, NULL, id, viewer);
        is_named = true;
    }
    return (!viewer->sandbox || is_named || slice_equals(id, slice_of(viewer->sandbox))) &&
           (!viewer->shows_only_denied || strcmp(text_in(line, "decision"), "deny") == 0);
}

void viewer_take_line(struct viewer *viewer, struct slice text) {
    /* A line that was cut short does not parse. It is skipped, since the proxy writes it again whole. */
    AUTO_JSON json_t *line = json_read(text, JSON_ALLOW_NUL);
    struct request *request = table_get(&viewer->by_id, NULL, slice_of(text_in(line, "id")));
    bool is_event = json_object_get(line, "event") != NULL;
    if (is_event || json_object_get(line, "decision") ? !is_wanted(viewer, line) : !request)
        return;
    bool is_allowed = !request && strcmp(text_in(line, "decision"), "allow") == 0;
    if (viewer->is_json)
        json_print(line);
    else if (is_event)
        print_event(line);
    else if (!is_allowed)
        print_request(request ? request->decision : line, request ? line : NULL);
    if (request)
        forget(viewer, request);
    else if (is_allowed)
        remember(viewer, line);
}

void viewer_free(struct viewer *viewer) {
    viewer_show_open(viewer);
    list_each (link, &viewer->shown)
        forget(viewer, CONTAINER_OF(link, struct request, link));
    table_free(&viewer->by_id);
    table_free(&viewer->named);
}
