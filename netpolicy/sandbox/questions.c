#include "netpolicy/sandbox/questions.h"

#include <stdlib.h>

enum {
    ANNOUNCED_TEXT_LIMIT = 400
};

char *question_printable(struct slice text) {
    char *copy = memory_new(text.length + 1);
    for (size_t i = 0; i < text.length; i++) {
        char byte = text.data[i];
        copy[i] = (char)(byte == '\n' || ascii_is_printable(byte) ? byte : '?');
    }
    return copy;
}

static void replace(char **text, struct slice field) {
    free(*text);
    *text = question_printable(slice_trim(field));
}

struct question *questions_put(struct questions *questions, const struct control_message *message) {
    struct slice id = message->fields[0];
    struct question *question = questions_find(questions, id);
    if (!question) {
        if (questions->count == QUESTION_LIMIT || id.length > QUESTION_ID_LIMIT || !slice_is_word(id, "-_."))
            return NULL;
        question = memory_new(sizeof *question);
        slice_to_string(id, question->id, sizeof question->id);
        list_append(&questions->all, &question->link);
        questions->count++;
    }
    replace(&question->text, message->fields[1]);
    replace(&question->offered, message->fields[2]);
    replace(&question->always, message->fields[3]);
    return question;
}

struct question *questions_find(const struct questions *questions, struct slice id) {
    list_each (link, &questions->all)
        if (slice_equals(id, slice_of(question_of(link)->id)))
            return question_of(link);
    return NULL;
}

struct question *questions_oldest(const struct questions *questions) {
    return questions->count ? question_of(questions->all.next) : NULL;
}

void questions_remove(struct questions *questions, struct question *question) {
    list_remove(&question->link);
    questions->count--;
    free(question->text);
    free(question->offered);
    free(question->always);
    free(question);
}

void questions_free(struct questions *questions) {
    list_each (link, &questions->all)
        questions_remove(questions, question_of(link));
}

bool question_offers(const struct question *question, const char *answer) {
    for (struct slice rest = slice_of(question->offered); rest.length;)
        if (slice_equals(slice_take_word(&rest, " "), slice_of(answer)))
            return true;
    return strcmp(answer, "no") == 0;
}

struct control_message question_message(const struct question *question) {
    return (struct control_message){CONTROL_QUESTION,
                                    {slice_of(question->id), slice_of(question->text),
                                     slice_of(question->offered), slice_of(question->always)}};
}

/* Only the first line goes into what may be a log, since the others may show a query, headers and a body. */
void question_announce(struct question *question) {
    struct slice text = slice_of(question->text);
    struct slice summary = slice_take_until(&text, '\n');
    const char *line = strstr(question->text, "\n" QUESTION_PROXY_LINE);
    struct slice rest = slice_of(line ? line + 1 : "");
    struct slice proxy = slice_take_until(&rest, '\n');
    if (!question->is_announced)
        log_line("a request waits; read it in `credproxy pending`, then `credproxy approve %s` or "
                 "`deny`%s%.*s%s: %.*s%s",
                 question->id, line ? " (" : "", SLICE_ARGS(proxy), line ? ")" : "",
                 SLICE_ARGS(slice_first(summary, ANNOUNCED_TEXT_LIMIT)),
                 summary.length > ANNOUNCED_TEXT_LIMIT ? "..." : "");
    question->is_announced = true;
}
