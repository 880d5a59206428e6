/* Which accounts a call may write to, and the words of its refusals. */
#include "proxy/worker/auth/aws.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    KEY_ID_LENGTH = 20,
    KEY_PREFIX_LENGTH = 4,
    QUOTED_LIMIT = 100,
};

/* After its prefix, a key's id is base32. In keys made since 2019 the first bit is 1, and the next 40 are the
 * account. AWS does not document this, but a wrong reading would only cause writes to be refused. */
static void read_account(struct slice id, char *account) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
    if (id.length != KEY_ID_LENGTH)
        return;
    uint64_t bits = 0;
    for (size_t i = 0; i < 9; i++) {
        const char *digit = memchr(digits, id.data[KEY_PREFIX_LENGTH + i], sizeof digits - 1);
        if (!digit)
            return;
        bits = bits << 5 | (uint64_t)(digit - digits);
    }
    uint64_t number = (bits >> 4) ^ (UINT64_C(1) << 40);
    if (number <= UINT64_C(999999999999))
        snprintf(account, AWS_ACCOUNT_LENGTH + 1, "%012" PRIu64, number);
}

struct aws_call aws_call_begin(const struct auth *auth, struct slice access_key) {
    struct aws_call call = {.limits = auth->limits};
    read_account(access_key, call.own_account);
    return call;
}

/* Returns the allowed account that equals `wanted`, or the first allowed one if `wanted` is NULL. */
static const char *find_account(const struct aws_call *call, const struct slice *wanted) {
    const string_vector *accounts = &call->limits->accounts;
    for (size_t i = 0; i < accounts->count || i == 0; i++) {
        const char *account = accounts->count && strcmp(accounts->items[i], AWS_OWN_ACCOUNT) != 0
                                  ? accounts->items[i]
                                  : call->own_account;
        if (account[0] && (!wanted || slice_equals(*wanted, slice_of(account))))
            return account;
    }
    return NULL;
}

const char *aws_first_account(const struct aws_call *call) {
    return find_account(call, NULL);
}

/* The client chose the text, so it is shortened and escaped before it goes into a refusal. */
static void quote(const struct aws_call *call, struct slice text) {
    buffer_append_percent_encoded(call->why, slice_first(text, QUOTED_LIMIT), "/-_.:");
}

bool aws_refuse_unknown_account(const struct aws_call *call) {
    buffer_append(call->why,
                  SLICE("this key's id does not tell its account, as those from before 2019 do not; "
                        "to write, give the account's id in the preset's `accounts`"));
    return false;
}

bool aws_check_account(const struct aws_call *call, struct slice account) {
    if (find_account(call, &account))
        return true;
    if (!aws_first_account(call))
        return aws_refuse_unknown_account(call);
    buffer_append(call->why, SLICE("this writes to the account '"));
    quote(call, account);
    buffer_append(call->why, SLICE("', which the preset's `accounts` would have to list"));
    return false;
}

bool aws_check_lifted(const struct aws_call *call, struct slice operation, struct slice parameter) {
    vector_each (listed, &call->limits->operations)
        if (slice_equals(operation, slice_of(*listed)))
            return true;
    quote(call, operation);
    buffer_append(call->why, parameter.length ? SLICE(" with ") : SLICE(""));
    quote(call, parameter);
    buffer_append(call->why, SLICE(" is withheld, unless the preset's `operations` lists it"));
    return false;
}

bool aws_refuse_unreadable(const struct aws_call *call, const char *problem) {
    buffer_append_format(call->why, "it cannot tell what this does, since %s", problem);
    return false;
}

bool aws_is_read(const struct message *request) {
    return slice_equals(request->method, SLICE("GET")) || slice_equals(request->method, SLICE("HEAD"));
}

bool aws_reads_body(const struct auth *auth) {
    const struct aws_service *service = aws_service_named(auth->service);
    return service && service->formats;
}

bool aws_permits(const struct auth *auth, const struct slice *parts, const struct message *request,
                 const struct url *url, struct slice body, struct buffer *why) {
    if (!auth->limits)
        return true;
    struct aws_call call = aws_call_begin(auth, parts[PART_ACCESS_KEY]);
    call.request = request;
    call.url = url;
    call.body = body;
    call.why = why;
    if (strcmp(auth->service, "s3") == 0)
        return aws_s3_check(&call);
    const struct aws_service *service = aws_service_named(auth->service);
    return service ? aws_operation_check(service, &call)
                   : aws_refuse_unreadable(&call, "its service is unknown");
}
