/* One question for a person, and how it is shown. questions.h has its life, and answers.h its answers. */
#pragma once

#include "base/json_writer.h"
#include "proxy/common/event/channel.h"
#include "proxy/keeper/offer.h"

enum answer {
    ANSWER_NO,
    ANSWER_ONCE,
    ANSWER_SANDBOX,
    ANSWER_ALWAYS,
    ANSWER_COUNT,
};
extern const char *const answer_names[ANSWER_COUNT];

struct question {
    struct list link;
    struct keeper *keeper;
    struct asker *asker;
    char id[QUESTION_ID_SIZE];
    struct held_request request; /* the first that it holds */
    struct arena arena;
    const char *url;
    const char *summary;
    const char *lines;
    struct offer offer;
    const char *always;  /* what that answer would do */
    const char *trouble; /* why the last answer could not be carried out, or NULL */
    unsigned failed;     /* a bit for each answer that could not */
    bool is_shown;
    bool is_being_answered;
    size_t identical;   /* the requests that `once` sends */
    size_t others;      /* like requests, which wait behind them */
    uint64_t opened_at; /* this and the next are values of clock_now() */
    uint64_t expires_at;
    struct list holders;
    struct event *expiry;
    struct event *announcement;
    struct approver *approver; /* while the operator's command runs for it */
};

struct session;

bool question_offers(const struct question *question, enum answer answer);
/* Whether a launcher's user may give this answer about its own sandbox. */
bool question_lets_launcher(const struct question *question, const struct session *launcher,
                            enum answer answer);
bool question_concerns(const struct question *question, const struct session *session);

/* Sends the question as it is now, or its end, to each launcher of its sandbox. */
void question_announce(const struct question *question);
void question_announce_end(const struct question *question, const char *outcome);
void question_write(struct json_writer *json, const struct question *question);
