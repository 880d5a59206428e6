/* A bucket's name does not tell its owner, so S3 is told which owner to expect. */
#include "proxy/worker/auth/aws.h"

#define OWNER_FIELD SLICE("x-amz-expected-bucket-owner")

/* These settings give another account access, or have S3 send it what is written later. */
static const struct {
    const char *parameter;
    const char *operation;
} withheld_settings[] = {
    {"acl", "PutAcl"},
    {"policy", "PutBucketPolicy"},
    {"publicAccessBlock", "PutPublicAccessBlock"},
    {"replication", "PutBucketReplication"},
    {"notification", "PutBucketNotificationConfiguration"},
    {"inventory", "PutBucketInventoryConfiguration"},
    {"analytics", "PutBucketAnalyticsConfiguration"},
    {"metadataConfiguration", "CreateBucketMetadataConfiguration"},
    {"metadataAnnotationTable", "UpdateBucketMetadataAnnotationTableConfiguration"},
};

/* The preset's hosts are [BUCKET.]s3[.REGION].amazonaws.com, and a bucket's own name may have ".s3." in it.
 */
static struct slice find_bucket(const struct url *url) {
    struct slice host = host_name(&url->origin.host);
    for (size_t at = host.length; at-- > 0;)
        if (slice_equals(slice_first(slice_skip(host, at), 4), SLICE(".s3.")))
            return slice_first(host, at);
    struct slice path = slice_skip(url->path, 1);
    return slice_take_until(&path, '/');
}

static bool is_for_named_bucket(const struct aws_limits *limits, const struct url *url) {
    struct slice bucket = find_bucket(url);
    vector_each (named, &limits->buckets)
        if (slice_equals(bucket, slice_of(*named)))
            return true;
    return false;
}

static bool check_grant(const struct aws_call *call, struct slice name) {
    struct slice rest = name;
    return !slice_take_prefix_any_case(&rest, SLICE("x-amz-grant-")) ||
           aws_check_lifted(call, SLICE("PutAcl"), name);
}

static bool check_settings(const struct aws_call *call) {
    vector_each (field, &call->request->fields)
        if (!check_grant(call, field->name))
            return false;
    bool is_deletion = slice_equals(call->request->method, SLICE("DELETE"));
    struct slice rest = call->url->query;
    for (struct query_item item; query_next(&rest, &item);) {
        if (slice_has(item.name, '%'))
            return aws_refuse_unreadable(call, "the name of a parameter is percent-encoded");
        if (!check_grant(call, item.name))
            return false;
        if (is_deletion && query_item_is(&item, SLICE("publicAccessBlock")) &&
            !aws_check_lifted(call, SLICE("DeletePublicAccessBlock"), SLICE("")))
            return false;
        for (size_t i = 0; i < COUNT_OF(withheld_settings) && !is_deletion; i++)
            if (query_item_is(&item, slice_of(withheld_settings[i].parameter)) &&
                !aws_check_lifted(call, slice_of(withheld_settings[i].operation), SLICE("")))
                return false;
    }
    return true;
}

/* A browser's form upload carries its own access key and conditions in the body, so the header that names the
 * expected owner does not limit it. */
static bool is_form(const struct message *request) {
    for (const struct field *field = NULL;
         (field = fields_find(&request->fields, FIELD_CONTENT_TYPE, field));) {
        struct slice type = field->value;
        if (slice_take_prefix_any_case(&type, SLICE("multipart/form-data")))
            return slice_equals(request->method, SLICE("POST"));
    }
    return false;
}

/* An expected owner that the client sent is checked and kept. Replacing it could let through a write that the
 * client wanted S3 to refuse. */
static bool check_expected_owners(const struct aws_call *call) {
    const struct fields *fields = &call->request->fields;
    for (const struct field *field = NULL; (field = fields_find_named(fields, OWNER_FIELD, field));)
        if (!aws_check_account(call, field->value))
            return false;
    struct slice rest = call->url->query;
    for (struct query_item item; query_next(&rest, &item);)
        if (query_item_is(&item, OWNER_FIELD) && !aws_check_account(call, item.value))
            return false;
    return true;
}

bool aws_s3_check(const struct aws_call *call) {
    if (aws_is_read(call->request))
        return true;
    if (!check_settings(call))
        return false;
    if (is_for_named_bucket(call->limits, call->url))
        return true;
    if (is_form(call->request))
        return aws_refuse_unreadable(call,
                                     "an upload by a form goes to any bucket; use PUT, or list the bucket "
                                     "in the preset's `buckets`");
    return aws_first_account(call) ? check_expected_owners(call) : aws_refuse_unknown_account(call);
}

void aws_s3_name_owner(const struct auth *auth, struct slice access_key, struct outgoing *outgoing) {
    if (aws_is_read(outgoing->request) || is_for_named_bucket(auth->limits, outgoing->url))
        return;
    vector_each (field, &outgoing->fields)
        if (slice_equals_any_case(field->name, OWNER_FIELD))
            return;
    struct aws_call call = aws_call_begin(auth, access_key);
    const char *account = aws_first_account(&call);
    /* The key may have been replaced since the check by one whose account is unknown. No bucket has the owner
     * 000000000000, so S3 then refuses the write. */
    buffer_append(outgoing->values, slice_of(account ? account : "000000000000"));
    outgoing_add_field(outgoing, OWNER_FIELD);
}
