/* Describes a held request to the person who decides on it. inspect/actions.h says how the sandbox's text is
 * kept apart from ours. */
#pragma once

#include "base/buffer.h"
#include "proxy/common/held_request.h"

struct exchange;

struct question {
    struct held_request request;
    struct buffer url; /* without the query */
    struct buffer
        summary; /* one line, with nothing of the query or the body but names; it goes to the audit log */
    struct buffer lines;
};

void question_compose(struct question *question, const struct exchange *exchange); /* all but the serial */
void question_free(struct question *question);
#define AUTO_QUESTION __attribute__((cleanup(question_free)))

/* Stands for all that a question shows of its rule. */
struct digest question_terms(const struct rule *rule);
