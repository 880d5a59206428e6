#include "proxy/worker/filters/encoding.h"

bool encoding_accepts_gzip(const struct message *request) {
    for (const struct field *field = NULL;
         (field = fields_find(&request->fields, FIELD_ACCEPT_ENCODING, field));) {
        struct slice value = field->value;
        for (struct slice item; field_next_item(&value, &item);) {
            struct slice coding = slice_trim(slice_take_until(&item, ';'));
            struct slice weight = slice_trim(item);
            bool is_declined = slice_take_prefix_any_case(&weight, SLICE("q=0"));
            for (size_t i = 0; i < weight.length; i++)
                is_declined &= weight.data[i] == '.' || weight.data[i] == '0';
            if (slice_equals_any_case(coding, SLICE("gzip")))
                return !is_declined;
        }
    }
    return false;
}

static enum encoding read_codings(const struct fields *fields) {
    enum encoding found = ENCODING_NONE;
    for (const struct field *field = NULL; (field = fields_find(fields, FIELD_CONTENT_ENCODING, field));) {
        struct slice value = field->value;
        for (struct slice coding; field_next_item(&value, &coding);) {
            if (slice_equals_any_case(coding, SLICE("identity")))
                continue;
            if (found || (!slice_equals_any_case(coding, SLICE("gzip")) &&
                          !slice_equals_any_case(coding, SLICE("x-gzip")) &&
                          !slice_equals_any_case(coding, SLICE("deflate"))))
                return ENCODING_UNREADABLE;
            found = ENCODING_COMPRESSED;
        }
    }
    return found;
}

static struct slice value_of(const struct message *reply, struct slice name) {
    const struct field *field = fields_find_named(&reply->fields, name, NULL);
    return field ? field->value : SLICE("");
}

/* What is made for one request has no date and no tag for its exact bytes (RFC 9110, 8.8.1). */
static bool looks_stored(const struct message *reply, struct encoding_clues clues) {
    struct slice tag = value_of(reply, SLICE("etag"));
    return (reply->status == 200 || reply->status == 206) &&
           (clues.is_from_s3 ||
            (reply->has_length && tag.length && !slice_take_prefix_any_case(&tag, SLICE("W/")) &&
             value_of(reply, SLICE("last-modified")).length));
}

enum encoding encoding_of(const struct message *reply, struct encoding_clues clues) {
    enum encoding encoding = read_codings(&reply->fields);
    if (!encoding)
        return ENCODING_NONE;
    /* Google's store would decode a file if it were asked again, but says how the file is kept. */
    bool is_stored =
        slice_equals(value_of(reply, SLICE("x-goog-stored-content-encoding")),
                     fields_find(&reply->fields, FIELD_CONTENT_ENCODING, NULL)->value) ||
        (looks_stored(reply, clues) && !(clues.was_offered_gzip && encoding == ENCODING_COMPRESSED));
    return is_stored ? ENCODING_STORED : encoding;
}

bool encoding_is_in_doubt(const struct message *reply, struct encoding_clues clues) {
    return clues.was_offered_gzip && encoding_of(reply, clues) == ENCODING_COMPRESSED &&
           (reply->status == 206 || looks_stored(reply, clues));
}

bool field_is_body_checksum(struct slice name) {
    return field_names_match(name, SLICE("content-md5")) ||
           field_names_match(name, SLICE("content-digest")) ||
           field_names_match(name, SLICE("x-ms-content-crc64")) ||
           field_names_match(name, SLICE("x-amz-crc32")) ||
           slice_take_prefix_any_case(&name, SLICE("x-amz-checksum-"));
}

bool field_is_file_checksum(struct slice name) {
    return field_names_match(name, SLICE("digest")) || field_names_match(name, SLICE("repr-digest")) ||
           field_names_match(name, SLICE("x-goog-hash"));
}
