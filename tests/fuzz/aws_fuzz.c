/* The input is a target, a line end and a body. It goes to each kind of service in each format. A refusal
 * says why in plain text, and no body lets a call through to a queue of another account. */
#include "proxy/worker/auth/aws.h"
#include "tests/fuzz/fuzz.h"

static bool permits(const char *service, struct slice type, const struct url *url, struct slice body) {
    static const char *accounts[] = {"111122223333"};
    static const struct aws_limits limits = {{accounts, 1}};
    struct field fields[] = {{SLICE("Content-Type"), type, FIELD_CONTENT_TYPE},
                             {SLICE("X-Amz-Target"), SLICE("A.DeleteMessage")}};
    struct message request = {.method = SLICE("POST"),
                              .fields = {fields, fuzz_contains(type, SLICE("json")) ? 2 : 1}};
    AUTO_BUFFER struct buffer why = {0};
    bool is_permitted = aws_permits(&(struct auth){AUTH_SIGV4, .service = service, .limits = &limits},
                                    (struct slice[PART_COUNT]){body, body}, &request, url, body, &why);
    assert(is_permitted ? !buffer_length(&why) : slice_is_word(buffer_slice(&why), " /-_.,:;%'`"));
    return is_permitted;
}

void fuzz(struct slice input) {
    static const char *const services[] = {"s3", "sqs", "dynamodb", "monitoring", "bedrock"};
    static const struct slice types[] = {SLICE_INIT("application/x-www-form-urlencoded"),
                                         SLICE_INIT("application/x-amz-json-1.0"),
                                         SLICE_INIT("application/cbor")};
    struct url url;
    url_parse(SLICE("https://s3.amazonaws.com"), &url);
    if (url_parse_target(slice_take_until(&input, '\n'), &url))
        return;
    for (size_t i = 0; i < COUNT_OF(services); i++)
        for (size_t j = 0; j < COUNT_OF(types); j++)
            permits(services[i], types[j], &url, input);

    AUTO_BUFFER struct buffer form = {0};
    buffer_append(&form, input);
    buffer_append(&form, SLICE("&Action=SendMessage&QueueUrl=/999988887777/q"));
    assert(!permits("sqs", types[0], &url, buffer_slice(&form)));
}
