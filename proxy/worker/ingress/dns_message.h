/* Just enough of the DNS wire format (RFC 1035, 4.1) to answer a stub resolver. */
#pragma once

#include "base/address.h"

enum {
    DNS_NAME_LIMIT = 255,
    DNS_ANSWER_SIZE_LIMIT = 512,
    DNS_TYPE_A = 1,
    DNS_TYPE_AAAA = 28,
    DNS_TYPE_HTTPS = 65,
};

enum dns_result {
    DNS_NO_ERROR = 0,
    DNS_FORMAT_ERROR = 1,
    DNS_NO_SUCH_NAME = 3,
};

struct dns_question {
    char name[DNS_NAME_LIMIT]; /* dotted; a dot inside a label becomes a NUL */
    size_t name_length;
    unsigned type;
    size_t size; /* of the header and the question */
};

/* Whether it has a header and is no answer. Anything else gets no reply. */
bool dns_is_query(struct slice packet);
/* False if it is not one standard question. */
bool dns_parse_question(struct slice packet, struct dns_question *question);
/* Returns the answer's size. Its record is of the address's family. `question` and `address` may be NULL;
 * `answer` may be the packet itself. */
size_t dns_write_answer(struct slice packet, const struct dns_question *question, enum dns_result result,
                        const struct address *address, uint8_t answer[DNS_ANSWER_SIZE_LIMIT]);
