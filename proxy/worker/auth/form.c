#include "proxy/worker/auth/form.h"

#include "base/url.h"

#define PLAIN_PUNCTUATION "+_-./:=*[]"
#define UNCLEAR_PART "a part of its form is not one that all servers read alike"

enum {
    BOUNDARY_LIMIT = 70 /* RFC 2046, 5.1.1 */
};

bool form_is_possible(const struct message *request) {
    struct slice type = message_content_type(request);
    return request->has_body &&
           (!slice_equals_any_case(slice_trim(slice_take_until(&type, ';')), SLICE("application/json")) ||
            message_has_doubtful_type(request));
}

static bool is_named(struct slice text, struct slice name) {
    /* Servers written in C end a name at a NUL, so this does too. */
    const char *end = text.length ? memmem(text.data, text.length, "%00", 3) : NULL;
    text = end ? slice_first(text, (size_t)(end - text.data)) : text;
    return query_item_is(&(struct query_item){.name = slice_take_until(&text, 0)}, name);
}

/* The body only gets shorter, so what is kept moves down within it. */
static void keep(struct buffer *body, struct slice text) {
    memmove(body->memory + body->end, text.data, text.length);
    buffer_commit(body, text.length);
}

/* Some servers split at ";" too. A body that is not declared a form is never changed. */
static const char *keep_pairs(struct slice text, struct slice name, bool is_declared, struct buffer *body) {
    bool is_first = true;
    for (size_t start = 0, end = 0; start < text.length; start = ++end) {
        while (end < text.length && text.data[end] != '&' && text.data[end] != ';')
            end++;
        struct slice pair = {text.data + start, end - start};
        if (!is_named(slice_take_until(&pair, '='), name)) {
            size_t from = is_first ? start : start - 1;
            keep(body, (struct slice){text.data + from, end - from + (end + 1 == text.length)});
            is_first = false;
        } else if (!is_declared) {
            return "it could be read as a form with a credential, but its Content-Type is not a form's";
        }
    }
    return NULL;
}

/* Moves `text` past the separator. False if there is none. */
static bool take_before(struct slice *text, struct slice separator, struct slice *before) {
    const char *found = memmem(text->data, text->length, separator.data, separator.length);
    *before = slice_first(*text, found ? (size_t)(found - text->data) : 0);
    *text = found ? slice_skip(*text, before->length + separator.length) : *text;
    return found != NULL;
}

/* `; NAME=VALUE`, with the value bare or in quotes. False, with `text` as it was, if that is not what comes.
 */
static bool take_parameter(struct slice *text, struct slice name, struct slice *value) {
    struct slice rest = *text;
    if (!slice_take_prefix(&rest, SLICE(";")))
        return false;
    rest = slice_trim(rest);
    if (!slice_take_prefix_any_case(&rest, name) || !slice_take_prefix(&rest, SLICE("=")))
        return false;
    if (slice_take_prefix(&rest, SLICE("\""))) {
        if (!take_before(&rest, SLICE("\""), value) || slice_has(*value, '\\'))
            return false;
    } else {
        struct slice remainder = rest;
        *value = slice_take_until(&remainder, ';');
        rest = slice_skip(rest, value->length);
        if (!slice_is_word(*value, PLAIN_PUNCTUATION))
            return false;
    }
    *text = rest;
    return true;
}

/* Servers differ on escapes and on repeats, and some find a parameter inside another's quotes. So there must
 * be just one place where any of them could read a name. */
static bool read_disposition(struct slice text, struct slice *name) {
    if (!slice_take_prefix_any_case(&text, SLICE("form-data")))
        return false;
    size_t places = 0;
    for (struct slice rest = text; rest.length;) {
        struct slice item = slice_trim(slice_take_until(&rest, ';'));
        bool is_name = slice_take_prefix_any_case(&item, SLICE("name"));
        item = slice_trim(item);
        places += is_name && (!item.length || item.data[0] == '=' || item.data[0] == '*');
    }
    return places == 1 && take_parameter(&text, SLICE("name"), name) && !slice_has(*name, '=') &&
           !slice_has(*name, ';') && (!text.length || text.data[0] == ';');
}

/* A part starts with the end of its boundary's line. */
static bool read_part_name(struct slice part, struct slice *name) {
    size_t dispositions = 0;
    if (!slice_take_prefix(&part, SLICE("\r\n")))
        return false;
    for (struct slice line; take_before(&part, SLICE("\r\n"), &line);) {
        if (!line.length)
            return dispositions == 1;
        if (slice_has(line, '\r') || slice_has(line, '\n') || slice_has(line, 0) || !slice_has(line, ':'))
            return false;
        struct slice field = slice_take_until(&line, ':');
        if (!slice_is_token(field))
            return false;
        if (field_names_match(field, SLICE("content-disposition")) &&
            (dispositions++ || !read_disposition(slice_trim(line), name)))
            return false;
    }
    return false;
}

static bool read_boundary(struct slice parameters, struct slice *boundary) {
    struct slice charset;
    take_parameter(&parameters, SLICE("charset"), &charset);
    if (!take_parameter(&parameters, SLICE("boundary"), boundary))
        return false;
    take_parameter(&parameters, SLICE("charset"), &charset);
    return !parameters.length && boundary->length <= BOUNDARY_LIMIT &&
           slice_is_word(*boundary, PLAIN_PUNCTUATION);
}

/* What lies before the first part and after the last is left out. */
static const char *keep_parts(struct slice parameters, struct slice text, struct slice name,
                              struct buffer *body) {
    struct slice boundary;
    struct slice part;
    if (!read_boundary(parameters, &boundary))
        return "its form has no plain boundary";
    AUTO_FREE char *dashed = memory_format("--%.*s", SLICE_ARGS(boundary));
    struct slice delimiter = slice_of(dashed);
    if (!take_before(&text, delimiter, &part))
        return UNCLEAR_PART;
    while (!slice_take_prefix(&text, SLICE("--"))) {
        struct slice own_name = {0};
        if (!take_before(&text, delimiter, &part) || !slice_ends_with(part, SLICE("\r\n")) ||
            !read_part_name(part, &own_name))
            return UNCLEAR_PART;
        if (!is_named(own_name, name)) {
            keep(body, delimiter);
            keep(body, part);
        }
    }
    keep(body, delimiter);
    buffer_append(body, SLICE("--\r\n"));
    return NULL;
}

const char *form_remove_field(const struct message *request, struct slice name, struct buffer *body) {
    struct slice type = message_content_type(request);
    if (message_has_doubtful_type(request))
        return "it has no single Content-Type";
    if (fields_find(&request->fields, FIELD_CONTENT_ENCODING, NULL))
        return "its form has a Content-Encoding";
    struct slice text = buffer_slice(body);
    buffer_clear(body);
    if (!slice_take_prefix_any_case(&type, SLICE("multipart/")))
        return keep_pairs(
            text, name, slice_take_prefix_any_case(&type, SLICE("application/x-www-form-urlencoded")), body);
    return slice_take_prefix_any_case(&type, SLICE("form-data")) ? keep_parts(type, text, name, body)
                                                                 : "it has parts, but is no form";
}
