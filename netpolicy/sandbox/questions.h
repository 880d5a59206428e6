/* The sandbox's requests that wait for a person, oldest first. */
#pragma once

#include "base/control.h"
#include "base/list.h"

enum {
    QUESTION_ID_LIMIT = 64,
    QUESTION_LIMIT = 256, /* further ones are left to `credproxy pending` */
};

/* All of its texts are printable ASCII, and `text` may have several lines. */
struct question {
    struct list link;
    char id[QUESTION_ID_LIMIT + 1];
    char *text;
    char *offered;
    char *always;
    bool is_announced;
};

struct questions {
    struct list all;
    size_t count;
};

static inline struct question *question_of(struct list *link) {
    return CONTAINER_OF(link, struct question, link);
}

/* Takes a CONTROL_QUESTION. Returns NULL if its id is malformed or there is no room. */
struct question *questions_put(struct questions *questions, const struct control_message *message);
/* Both return NULL if there is none. */
struct question *questions_find(const struct questions *questions, struct slice id);
struct question *questions_oldest(const struct questions *questions);
void questions_remove(struct questions *questions, struct question *question);
void questions_free(struct questions *questions);

bool question_offers(const struct question *question, const char *answer);
/* Its fields point into the question. */
struct control_message question_message(const struct question *question);
/* Says once, in one line on standard error, what waits and how to answer it. */
void question_announce(struct question *question);
/* A copy in which each byte that is not printable ASCII or a line's end is a `?`. The caller frees it. */
char *question_printable(struct slice text);
