/* AWS Signature Version 4. The client signs with any key, or not at all, and we sign again. */
#include "base/memory.h"
#include "base/system.h"
#include "proxy/common/digest.h"
#include "proxy/worker/auth/aws.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define ALGORITHM "AWS4-HMAC-SHA256"
#define UNRESERVED "-._~"
#define PAYLOAD_FIELD SLICE("x-amz-content-sha256")

enum {
    SCOPE_LIMIT = 256,
    DAY_LENGTH = sizeof "20000101" - 1,
};

struct scope {
    char text[SCOPE_LIMIT];
    struct slice region;
    struct slice service;
};

struct pair {
    struct slice name;
    struct slice value;
    size_t position;
};

/* "KEY/DAY/REGION/SERVICE/aws4_request", from the header or a presigned URL. */
static struct slice find_client_scope(const struct message *request, const struct url *url) {
    const struct field *field = fields_find_named(&request->fields, SLICE("authorization"), NULL);
    struct slice rest = field ? field->value : SLICE("");
    for (struct slice word; (word = slice_take_word(&rest, " ,")).length;)
        if (slice_take_prefix_any_case(&word, SLICE("Credential=")))
            return word;
    rest = url->query;
    for (struct query_item item; query_next(&rest, &item);)
        if (query_item_is(&item, SLICE("x-amz-credential")))
            return item.value;
    return SLICE("");
}

/* As in "sqs.eu-west-1.amazonaws.com". Hosts with no region take us-east-1. */
static struct slice find_region_in(struct slice host) {
    if (!slice_ends_with(host, SLICE(AWS_DOMAIN)))
        return SLICE("");
    host.length -= strlen(AWS_DOMAIN);
    const char *dot = memrchr(host.data, '.', host.length);
    struct slice label = dot ? slice_skip(host, (size_t)(dot + 1 - host.data)) : SLICE("");
    return slice_has(label, '-') && ascii_is_digit(label.data[label.length - 1]) ? label : SLICE("us-east-1");
}

static bool read_scope(const struct auth *auth, const struct message *request, const struct url *url,
                       struct scope *scope) {
    struct slice said = find_client_scope(request, url);
    struct slice rest = {scope->text, slice_to_string(said, scope->text, sizeof scope->text)
                                          ? percent_decode(scope->text, said.length)
                                          : 0};
    slice_take_until(&rest, '/');
    slice_take_until(&rest, '/');
    struct slice region = slice_take_until(&rest, '/');
    region = region.length ? region : find_region_in(host_name(&url->origin.host));
    scope->region = auth->region ? slice_of(auth->region) : region;
    scope->service = auth->service ? slice_of(auth->service) : slice_take_until(&rest, '/');
    return slice_is_word(scope->region, "-_") && slice_is_word(scope->service, "-_");
}

static bool is_s3(const struct scope *scope) {
    struct slice service = scope->service;
    return slice_take_prefix_any_case(&service, SLICE("s3")) &&
           (!service.length || service.data[0] == '-' || slice_equals(service, SLICE("express")));
}

static const char *check(const struct auth *auth, const struct message *request, const struct url *url,
                         bool *needs_body) {
    struct scope scope;
    const struct field *payload = fields_find_named(&request->fields, PAYLOAD_FIELD, NULL);
    if (!read_scope(auth, request, url, &scope))
        return "neither the rule nor a SigV4 signature of the client's names the region and the service";
    *needs_body = (!payload && !is_s3(&scope)) || (auth->limits && aws_reads_body(auth));
    if (payload && (fields_find_named(&request->fields, PAYLOAD_FIELD, payload) ||
                    !((payload->value.length == 2 * DIGEST_SIZE && slice_is_word(payload->value, "")) ||
                      slice_equals(payload->value, SLICE("UNSIGNED-PAYLOAD")) ||
                      slice_equals(payload->value, SLICE("STREAMING-UNSIGNED-PAYLOAD-TRAILER")))))
        return "each chunk of its body has a signature, or x-amz-content-sha256 is not understood";
    return NULL;
}

static int compare_texts(struct slice a, struct slice b) {
    int order = a.length && b.length ? memcmp(a.data, b.data, a.length < b.length ? a.length : b.length) : 0;
    return order ? order : (a.length > b.length) - (a.length < b.length);
}

static int compare_pairs(const void *first, const void *second) {
    const struct pair *a = first;
    const struct pair *b = second;
    int order = compare_texts(a->name, b->name);
    if (!order && a->position != b->position)
        return a->position < b->position ? -1 : 1;
    return order ? order : compare_texts(a->value, b->value);
}

/* S3 takes the path as it is. The others merge slashes, drop "." and encode it a second time. */
static void append_path(struct buffer *out, struct slice path, bool is_literal) {
    for (size_t i = 0; i < path.length; i++)
        if (!is_literal && slice_equals(slice_first(slice_skip(path, i), 2), SLICE("./")) &&
            path.data[i - 1] == '/')
            i++;
        else if (is_literal || !i || path.data[i] != '/' || path.data[i - 1] != '/')
            buffer_append_percent_encoded(out, (struct slice){path.data + i, 1},
                                          is_literal ? UNRESERVED "/%" : UNRESERVED "/");
}

static struct slice recode(struct arena *arena, struct slice text, struct buffer *scratch) {
    char *plain = arena_copy(arena, text.data, text.length);
    buffer_clear(scratch);
    buffer_append_percent_encoded(scratch, (struct slice){plain, query_decode(plain, text.length)},
                                  UNRESERVED);
    return (struct slice){arena_copy(arena, buffer_slice(scratch).data, buffer_length(scratch)),
                          buffer_length(scratch)};
}

static void append_query(struct buffer *out, struct slice query) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer scratch = {0};
    VECTOR(struct pair) pairs = {0};
    slice_take_prefix(&query, SLICE("?"));
    for (struct slice item; (item = slice_take_word(&query, "&")).length;) {
        struct slice name = recode(&arena, slice_take_until(&item, '='), &scratch);
        vector_push(&arena, &pairs, ((struct pair){name, recode(&arena, item, &scratch)}));
    }
    if (pairs.count)
        qsort(pairs.items, pairs.count, sizeof *pairs.items, compare_pairs);
    vector_each (pair, &pairs) {
        buffer_append(out, pair == pairs.items ? SLICE("") : SLICE("&"));
        buffer_append(out, pair->name);
        buffer_append_byte(out, '=');
        buffer_append(out, pair->value);
    }
}

/* Only these fields are signed, because a hop on the way may change the others. */
static bool is_signed(struct slice name) {
    return !slice_equals_any_case(name, SLICE("x-amzn-trace-id")) &&
           (slice_equals_any_case(name, SLICE("content-type")) ||
            slice_equals_any_case(name, SLICE("content-md5")) ||
            slice_take_prefix_any_case(&name, SLICE("x-amz")));
}

static void append_fields(struct buffer *out, const struct outgoing *outgoing, struct buffer *names) {
    AUTO_ARENA struct arena arena = {0};
    struct pair pairs[FIELD_COUNT_LIMIT + OUTGOING_ADDED_LIMIT] = {{SLICE("host"), outgoing->authority}};
    size_t count = 1;
    vector_each (field, &outgoing->fields) {
        if (!is_signed(field->name))
            continue;
        char *name = arena_new(&arena, field->name.length);
        for (size_t i = 0; i < field->name.length; i++)
            name[i] = ascii_lower(field->name.data[i]);
        pairs[count] = (struct pair){{name, field->name.length}, field->value, count};
        count++;
    }
    qsort(pairs, count, sizeof *pairs, compare_pairs);
    for (size_t i = 0; i < count; i++) {
        if (i && slice_equals(pairs[i].name, pairs[i - 1].name)) {
            buffer_append_byte(out, ',');
        } else {
            buffer_append(names, i ? SLICE(";") : SLICE(""));
            buffer_append(names, pairs[i].name);
            buffer_append_byte(out, '\n');
            buffer_append(out, pairs[i].name);
            buffer_append_byte(out, ':');
        }
        for (struct slice word; (word = slice_take_word(&pairs[i].value, " \t")).length;) {
            buffer_append(out, word);
            buffer_append(out, slice_trim(pairs[i].value).length ? SLICE(" ") : SLICE(""));
        }
    }
}

static struct digest_text hash_request(const struct outgoing *outgoing, const struct scope *scope,
                                       struct buffer *names) {
    AUTO_BUFFER struct buffer text = {.is_secret = true};
    const struct field *payload = fields_find_named(&outgoing->fields, PAYLOAD_FIELD, NULL);
    buffer_append(&text, outgoing->request->method);
    buffer_append_byte(&text, '\n');
    append_path(&text, outgoing->url->path, is_s3(scope));
    buffer_append_byte(&text, '\n');
    append_query(&text, slice_skip(buffer_slice(outgoing->target), outgoing->url->path.length));
    append_fields(&text, outgoing, names);
    buffer_append(&text, SLICE("\n\n"));
    buffer_append(&text, buffer_slice(names));
    buffer_append_byte(&text, '\n');
    buffer_append(&text, payload ? payload->value : slice_of(digest_as_text(digest_of(outgoing->body)).hex));
    return digest_as_text(digest_of(buffer_slice(&text)));
}

/* The key is derived by each part of the scope in turn. */
static struct digest_text sign(struct slice secret, struct slice scope, struct slice text) {
    AUTO_BUFFER struct buffer first = {.is_secret = true};
    buffer_append(&first, SLICE("AWS4"));
    buffer_append(&first, secret);
    struct digest key = digest_keyed(buffer_slice(&first), slice_take_until(&scope, '/'));
    while (scope.length)
        key = digest_keyed((struct slice){key.bytes, DIGEST_SIZE}, slice_take_until(&scope, '/'));
    key = digest_keyed((struct slice){key.bytes, DIGEST_SIZE}, text);
    return digest_as_text(key);
}

static void add_field(struct outgoing *outgoing, struct slice name, struct slice value) {
    buffer_append(outgoing->values, value);
    outgoing_add_field(outgoing, name);
}

static bool has_older_signature(const struct url *url) {
    struct slice rest = url->query;
    for (struct query_item item; query_next(&rest, &item);)
        if (query_item_is(&item, SLICE("awsaccesskeyid")))
            return true;
    return false;
}

static bool is_from_sdk(const struct message *request) {
    const struct field *field = fields_find_named(&request->fields, SLICE("user-agent"), NULL);
    struct slice agent = field ? field->value : SLICE("");
    return slice_take_prefix_any_case(&agent, SLICE("aws-")) ||
           slice_take_prefix_any_case(&agent, SLICE("boto")) ||
           fields_find_named(&request->fields, SLICE("amz-sdk-request"), NULL);
}

/* A signed read of a public bucket fails if the key may not read it, or if the region is wrong. So none is
 * added where an SDK chose to send none, or where the host names no region. */
static bool stays_anonymous(const struct message *request, const struct url *url) {
    return aws_is_read(request) && !find_client_scope(request, url).length && !has_older_signature(url) &&
           (is_from_sdk(request) || slice_ends_with(host_name(&url->origin.host), SLICE(".s3" AWS_DOMAIN)) ||
            (slice_equals(host_name(&url->origin.host), SLICE("s3" AWS_DOMAIN)) && url->path.length > 1));
}

static void apply(const struct auth *auth, const struct slice *parts, struct outgoing *outgoing) {
    struct scope scope;
    char now[sizeof "20000101T000000Z"];
    read_scope(auth, outgoing->request, outgoing->url, &scope);
    if (auth->limits && is_s3(&scope)) {
        if (stays_anonymous(outgoing->request, outgoing->url))
            return;
        aws_s3_name_owner(auth, parts[PART_ACCESS_KEY], outgoing);
    }
    strftime(now, sizeof now, "%Y%m%dT%H%M%SZ", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    add_field(outgoing, SLICE("X-Amz-Date"), slice_of(now));
    if (parts[PART_SESSION_TOKEN].length)
        add_field(outgoing, SLICE("X-Amz-Security-Token"), parts[PART_SESSION_TOKEN]);
    if (is_s3(&scope) && !fields_find_named(&outgoing->fields, PAYLOAD_FIELD, NULL))
        add_field(outgoing, PAYLOAD_FIELD, SLICE("UNSIGNED-PAYLOAD"));

    AUTO_BUFFER struct buffer names = {0};
    AUTO_FREE char *place = memory_format("%.*s/%.*s/%.*s/aws4_request", DAY_LENGTH, now,
                                          SLICE_ARGS(scope.region), SLICE_ARGS(scope.service));
    AUTO_FREE char *text =
        memory_format(ALGORITHM "\n%s\n%s\n%s", now, place, hash_request(outgoing, &scope, &names).hex);
    buffer_append_format(outgoing->values, ALGORITHM " Credential=%.*s/%s, SignedHeaders=%s, Signature=%s",
                         SLICE_ARGS(parts[PART_ACCESS_KEY]), place, buffer_string(&names),
                         sign(parts[PART_SECRET], slice_of(place), slice_of(text)).hex);
    outgoing_add_field(outgoing, SLICE("Authorization"));
}

static bool owns_field(const struct auth *auth, struct slice name) {
    return field_names_match(name, SLICE("x-amz-date")) ||
           field_names_match(name, SLICE("x-amz-security-token")) ||
           field_names_match(name, SLICE("x-amz-s3session-token"));
}

/* The parameters of a URL that was presigned with Signature Version 4 or 2. Two of version 2's are common
 * words that an API may use for something else, so those count only as AWS spells them. */
static bool owns_parameter(const struct auth *auth, const struct query_item *item) {
    static const char *const names[] = {"x-amz-algorithm",      "x-amz-credential",    "x-amz-date",
                                        "x-amz-expires",        "x-amz-signedheaders", "x-amz-signature",
                                        "x-amz-security-token", "awsaccesskeyid"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (query_item_is(item, slice_of(names[i])))
            return true;
    return slice_equals(item->name, SLICE("Signature")) || slice_equals(item->name, SLICE("Expires"));
}

/* A download link that someone's real key has signed works only unchanged, so it is left alone. That allows
 * nothing new, since reads may go to any bucket. */
static bool is_anothers_link(const struct auth *auth, const struct message *request, const struct url *url) {
    struct slice rest = url->query;
    if (!auth->limits || strcmp(auth->service, "s3") != 0 || !aws_is_read(request))
        return false;
    for (struct query_item item; query_next(&rest, &item);)
        if (query_item_is(&item, SLICE("x-amz-credential")) || query_item_is(&item, SLICE("awsaccesskeyid")))
            return (slice_take_prefix_any_case(&item.value, SLICE("AKIA")) ||
                    slice_take_prefix_any_case(&item.value, SLICE("ASIA"))) &&
                   !slice_take_prefix_any_case(&item.value, SLICE("CREDPROXY"));
    return false;
}

const struct auth_method sigv4_method = {.apply = apply,
                                         .check = check,
                                         .owns_field = owns_field,
                                         .owns_parameter = owns_parameter,
                                         .permits = aws_permits,
                                         .leaves_alone = is_anothers_link};
