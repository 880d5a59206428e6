/* The limits of the `aws` preset: what is signed must not write to another account, open a resource to one,
 * or put a role to work. */
#pragma once

#include "proxy/worker/auth/type.h"

#define AWS_DOMAIN ".amazonaws.com"

/* For sigv4.c. All but the first need `auth->limits`. */
bool aws_permits(const struct auth *auth, const struct slice *parts, const struct message *request,
                 const struct url *url, struct slice body, struct buffer *why);
bool aws_reads_body(const struct auth *auth);
/* Makes S3 itself refuse a write to a bucket of another account. */
void aws_s3_name_owner(const struct auth *auth, struct slice access_key, struct outgoing *outgoing);
bool aws_is_read(const struct message *request); /* by its method */

/* For the services. The checks return false once they have written why. */

struct aws_call {
    const struct aws_limits *limits;
    char own_account[AWS_ACCOUNT_LENGTH + 1]; /* empty if the key's id does not tell */
    const struct message *request;
    const struct url *url;
    struct slice body;
    struct buffer *why;
};

struct aws_call aws_call_begin(const struct auth *auth, struct slice access_key);
const char *aws_first_account(const struct aws_call *call); /* that may be written to, or NULL */
bool aws_check_account(const struct aws_call *call, struct slice account);
bool aws_refuse_unknown_account(const struct aws_call *call);
/* Passes only if the policy's `operations` lists it. `parameter` is what makes it withheld, or empty. */
bool aws_check_lifted(const struct aws_call *call, struct slice operation, struct slice parameter);
bool aws_refuse_unreadable(const struct aws_call *call, const char *problem);

bool aws_s3_check(const struct aws_call *call);

enum aws_format {
    AWS_JSON = 1 << 0,
    AWS_FORM = 1 << 1,
    AWS_CBOR = 1 << 2,
};

struct aws_service {
    const char *name;
    unsigned formats;   /* none if an operation is a path */
    const char *reads;  /* patterns, with spaces between them */
    const char *writes; /* the same; these are checked for what they name */
};

const struct aws_service *aws_service_named(const char *name); /* or NULL; S3 is not one */
bool aws_operation_check(const struct aws_service *service, const struct aws_call *call);
