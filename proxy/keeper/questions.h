/* The open questions: held requests are merged into them, bounded, and released when they close. */
#pragma once

#include "proxy/keeper/caller.h"
#include "proxy/keeper/question.h"

void questions_on_held(struct keeper *keeper, const struct control_message *message, struct channel *loop);
void questions_on_withdrawn(struct keeper *keeper, const struct control_message *message,
                            struct channel *loop);
/* After a new policy has gone to the worker. A question whose answers would now do something else is asked
 * anew. */
void questions_review(struct keeper *keeper);
/* Refuses every held request. Call it before the channels to the worker close. */
void questions_close_all(struct keeper *keeper);

struct question *questions_find(struct keeper *keeper, struct slice id); /* or NULL */
/* Has the worker write the held body into the file of a CONTROL_GET_BODY, before the next sync. */
bool questions_pass_body(struct keeper *keeper, const struct control_message *request, struct error *error);
/* Tells the worker which question its requests belong to, since a new rule may release them before it closes.
 */
void questions_label_requests(const struct question *question);
void questions_write(struct json_writer *json, struct keeper *keeper);

/* Who gave an answer, for the audit log. */
struct answerer {
    const char *by;
    const struct caller *caller; /* NULL for the operator's command */
    struct slice who;            /* whom that command names, if anyone */
};

/* Audits the answer, releases the requests, and frees the question. */
void questions_close_answered(struct question *question, enum answer answer, const struct answerer *answerer);
