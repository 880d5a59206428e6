/* Reads which operation a call is, and which resources it writes to. */
#include "base/json_slice.h"
#include "conf/model/body_rules.h"
#include "proxy/worker/auth/aws.h"

enum {
    NAME_LIMIT = 256,
    VALUE_LIMIT = 4096,
};

/* With one of these parameters, an ordinary operation passes a role, opens a resource, or delivers elsewhere.
 */
static const char *const withheld_parameters[] = {
    "Policy",       "ResourcePolicy",   "DataAccessRoleArn",    "JobExecutionSettings",
    "OutputConfig", "OutputBucketName", "NotificationChannel",  "StreamId",
    "PhoneNumber",  "OutputLocation",   "DataProtectionPolicy",
};

static bool is_among(const char *patterns, struct slice name) {
    char pattern[NAME_LIMIT];
    struct slice rest = slice_of(patterns);
    for (struct slice word; (word = slice_take_word(&rest, " ")).length;)
        if (slice_has(word, '*')
                ? slice_to_string(word, pattern, sizeof pattern) && pattern_matches_name(pattern, name)
                : slice_equals(word, name))
            return true;
    return false;
}

static bool ends_in(struct slice text, struct slice ending) {
    return text.length >= ending.length &&
           slice_equals_any_case(slice_skip(text, text.length - ending.length), ending);
}

/* Checks of the parameters and resources that a call names. */

/* A bare name is in the key's own account. An ARN with an empty account, or with "aws" as its account, names
 * either a resource in the key's own account or one that AWS provides. */
static bool check_arn(const struct aws_call *call, struct slice arn) {
    if (!slice_has(arn, ':'))
        return true;
    for (size_t i = 0; i < 4; i++)
        slice_take_until(&arn, ':');
    bool is_whole = slice_has(arn, ':');
    struct slice account = slice_take_until(&arn, ':');
    return (is_whole && (!account.length || slice_equals(account, SLICE("aws")))) ||
           aws_check_account(call, account);
}

/* A queue's URL is [https://HOST]/ACCOUNT/NAME. */
static bool check_queue(const struct aws_call *call, struct slice url) {
    if (slice_take_prefix_any_case(&url, SLICE("https://")) ||
        slice_take_prefix_any_case(&url, SLICE("http://")))
        slice_take_until(&url, '/');
    slice_take_prefix(&url, SLICE("/"));
    struct slice account = slice_take_until(&url, '/');
    return slice_is_word(url, "-_.") ? aws_check_account(call, account)
                                     : aws_refuse_unreadable(call, "a queue's URL must end in /ACCOUNT/NAME");
}

static bool check_name(const struct aws_call *call, struct slice operation, struct slice name) {
    for (size_t i = 0; i < COUNT_OF(withheld_parameters); i++)
        if (slice_equals_any_case(name, slice_of(withheld_parameters[i])))
            return aws_check_lifted(call, operation, name);
    return true;
}

static bool names_a_resource(struct slice name) {
    return ends_in(name, SLICE("Arn")) || ends_in(name, SLICE("TableName")) ||
           ends_in(name, SLICE("QueueUrl"));
}

static bool check_resource(const struct aws_call *call, struct slice name, struct slice value) {
    return ends_in(name, SLICE("QueueUrl")) ? check_queue(call, value) : check_arn(call, value);
}

/* Bodies in JSON. */

typedef bool member_check(const struct aws_call *call, struct slice operation, struct slice name,
                          struct slice value);

/* Every member is checked, so it does not matter which of two with one key the service takes. */
static bool check_members(const struct aws_call *call, struct slice operation, struct slice object,
                          member_check *check) {
    AUTO_BUFFER struct buffer storage = {0};
    for (struct json_cursor member = {object}; json_cursor_next_member(&member);) {
        struct slice name = json_slice_text(member.key, &storage);
        if (!(name.data ? check(call, operation, name, member.value)
                        : aws_refuse_unreadable(call, "a key in it is not text")))
            return false;
    }
    return true;
}

static bool check_plain_member(const struct aws_call *call, struct slice operation, struct slice name,
                               struct slice value) {
    if (!names_a_resource(name) || slice_equals(value, SLICE("null")))
        return check_name(call, operation, name);
    AUTO_BUFFER struct buffer storage = {0};
    struct slice text = json_slice_text(value, &storage);
    return check_name(call, operation, name) &&
           (text.data ? check_resource(call, name, text)
                      : aws_refuse_unreadable(call, "a resource's name is not text"));
}

static bool check_table_of_batch(const struct aws_call *call, struct slice operation, struct slice name,
                                 struct slice value) {
    return check_arn(call, name);
}

/* A step looks like "Put": {"TableName": ...}. */
static bool check_step_of_transaction(const struct aws_call *call, struct slice operation, struct slice name,
                                      struct slice value) {
    return check_members(call, operation, value, check_plain_member);
}

static bool check_top_member(const struct aws_call *call, struct slice operation, struct slice name,
                             struct slice value) {
    if (slice_equals_any_case(name, SLICE("RequestItems")))
        return check_members(call, operation, value, check_table_of_batch);
    if (slice_equals_any_case(name, SLICE("Attributes")))
        return check_members(call, operation, value, check_plain_member);
    if (!slice_equals_any_case(name, SLICE("TransactItems")))
        return check_plain_member(call, operation, name, value);
    for (struct json_cursor step = {value}; json_cursor_next_item(&step);)
        if (!check_members(call, operation, step.value, check_step_of_transaction))
            return false;
    return true;
}

static bool check_json(const struct aws_call *call, struct slice operation) {
    struct slice root = json_slice_check(call->body, JSON_LONE_SURROGATES | JSON_ANY_BYTES);
    return json_slice_starts(root, '{') ? check_members(call, operation, root, check_top_member)
                                        : aws_refuse_unreadable(call, "it is no JSON object");
}

/* Queries, and bodies that are forms. */

struct form {
    struct slice rest;
    struct slice name;
    struct slice raw_value;
    bool is_unreadable;
    char name_text[NAME_LIMIT + 1];
    char value_text[VALUE_LIMIT + 1];
};

static struct slice decode(struct form *form, struct slice raw, char *out, size_t size) {
    bool fits = slice_to_string(raw, out, size);
    form->is_unreadable |= !fits;
    return slice_trim((struct slice){out, fits ? query_decode(out, raw.length) : 0});
}

static bool form_next(struct form *form) {
    form->raw_value = slice_take_word(&form->rest, "&;");
    if (!form->raw_value.length)
        return false;
    form->name =
        decode(form, slice_take_until(&form->raw_value, '='), form->name_text, sizeof form->name_text);
    return !form->is_unreadable;
}

static struct slice form_value(struct form *form) {
    return decode(form, form->raw_value, form->value_text, sizeof form->value_text);
}

/* An attribute's name is the value of "Attribute.1.Name" or "Attributes.entry.1.key". */
static bool names_an_attribute(struct slice name) {
    return slice_take_prefix_any_case(&name, SLICE("Attribute")) &&
           (ends_in(name, SLICE("Name")) || ends_in(name, SLICE("key")));
}

static bool check_form(const struct aws_call *call, struct slice operation, struct slice text) {
    struct form form = {.rest = text};
    while (form_next(&form))
        if (!check_name(call, operation, form.name) ||
            (names_an_attribute(form.name) && !check_name(call, operation, form_value(&form))) ||
            (names_a_resource(form.name) && !check_resource(call, form.name, form_value(&form))))
            return false;
    return !form.is_unreadable || aws_refuse_unreadable(call, "a parameter is too long");
}

/* Finding the operation. */

struct operation {
    char name[NAME_LIMIT + 1];
    size_t count; /* of the places that name one */
};

static void note_operation(struct operation *operation, struct slice name) {
    operation->count += slice_to_string(name, operation->name, sizeof operation->name) ? 1 : 2;
}

static struct slice after_last(struct slice text, char separator) {
    const char *last = text.length ? memrchr(text.data, separator, text.length) : NULL;
    return last ? slice_skip(text, (size_t)(last + 1 - text.data)) : text;
}

static void find_in_form(struct operation *operation, struct slice text) {
    struct form form = {.rest = text};
    while (form_next(&form))
        if (slice_equals_any_case(form.name, SLICE("Action")) ||
            slice_equals_any_case(form.name, SLICE("Operation")))
            note_operation(operation, form_value(&form));
    operation->count += form.is_unreadable ? 2 : 0;
}

static unsigned find_format(const struct message *request) {
    const struct field *field = fields_find(&request->fields, FIELD_CONTENT_TYPE, NULL);
    if (fields_find(&request->fields, FIELD_CONTENT_ENCODING, NULL) ||
        (field && fields_find(&request->fields, FIELD_CONTENT_TYPE, field)))
        return 0;
    struct slice rest = field ? field->value : SLICE("");
    struct slice type = slice_trim(slice_take_until(&rest, ';'));
    rest = slice_trim(rest);
    if (rest.length && !slice_equals_any_case(rest, SLICE("charset=utf-8")))
        return 0;
    if (!field || slice_equals_any_case(type, SLICE("application/x-www-form-urlencoded")))
        return AWS_FORM;
    if (slice_take_prefix_any_case(&type, SLICE("application/x-amz-json-")) ||
        slice_equals_any_case(type, SLICE("application/json")))
        return AWS_JSON;
    return slice_equals_any_case(type, SLICE("application/cbor")) ? AWS_CBOR : 0;
}

static struct slice query_of(const struct url *url) {
    return slice_skip(url->query, url->query.length > 0);
}

/* A call that names two operations is refused, because the service might run the one that was not checked. */
static bool find_operation(const struct aws_call *call, unsigned format, struct operation *operation) {
    const struct fields *fields = &call->request->fields;
    for (const struct field *field = NULL; (field = fields_find_named(fields, SLICE("x-amz-target"), field));)
        note_operation(operation, after_last(field->value, '.'));
    if (format == AWS_CBOR || memmem(call->url->path.data, call->url->path.length, "/operation/", 11))
        note_operation(operation, after_last(call->url->path, '/'));
    find_in_form(operation, query_of(call->url));
    if (format == AWS_FORM)
        find_in_form(operation, call->body);
    return (operation->count == 1 && slice_is_word(slice_of(operation->name), "")) ||
           aws_refuse_unreadable(call, "it does not name just one operation, or a parameter is too long");
}

static bool check_by_path(const struct aws_service *service, const struct aws_call *call) {
    if (aws_is_read(call->request))
        return true;
    struct slice path = call->url->path;
    struct slice rest = slice_skip(path, 1);
    struct slice first = slice_take_until(&rest, '/');
    /* The first segment names the operation, and an id follows it. After "/v1", the whole path is the name.
     */
    struct slice operation = slice_equals(first, SLICE("v1")) ? path : slice_first(path, 1 + first.length);
    if (!is_among(service->writes, path) && !aws_check_lifted(call, operation, SLICE("")))
        return false;
    AUTO_FREE char *text = memory_format("%.*s", SLICE_ARGS(path));
    size_t length = percent_decode(text, path.length);
    const char *arn = memmem(text, length, "arn:", 4);
    return !arn || check_arn(call, (struct slice){arn, length - (size_t)(arn - text)});
}

bool aws_operation_check(const struct aws_service *service, const struct aws_call *call) {
    if (!service->formats)
        return check_by_path(service, call);
    unsigned format = find_format(call->request) & service->formats;
    if (!format)
        return aws_refuse_unreadable(call,
                                     "it is compressed, or its Content-Type is not the service's usual one");
    struct operation found = {0};
    if (!find_operation(call, format, &found))
        return false;
    struct slice operation = slice_of(found.name);
    if (is_among(service->reads, operation))
        return true;
    if (!is_among(service->writes, operation) && !aws_check_lifted(call, operation, SLICE("")))
        return false;
    /* A CBOR body is not read: only CloudWatch takes CBOR, and its allowed writes name no resource of another
     * account. In the other formats, a path other than "/" can only be a queue's. */
    return format == AWS_CBOR ||
           ((call->url->path.length == 1 || check_queue(call, call->url->path)) &&
            check_form(call, operation, query_of(call->url)) &&
            (format == AWS_FORM ? check_form(call, operation, call->body) : check_json(call, operation)));
}
