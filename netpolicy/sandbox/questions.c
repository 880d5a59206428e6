#include "netpolicy/sandbox/questions.h"

#include <stdlib.h>

enum {
    ANNOUNCED_TEXT_LIMIT = 400
};

char *question_printable(struct slice text) {
    char *copy = memory_new(text.length + 1);
    for (size_t i = 0; i < text.length; i++) {
        char byte = text.data[i];
        copy[i] = (char)(byte == '\n' || (byte >= ' ' && byte <= '~') ? byte : '?');
    }
    return copy;
}

/* True if that changed it. */
static bool replace(char **text, struct slice field) {
    AUTO_FREE char *earlier = *text;
    *text = question_printable(slice_trim(field));
    return !earlier || strcmp(earlier, *text) != 0;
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
    bool has_changed = replace(&question->text, message->fields[1]);
    has_changed |= replace(&question->offered, message->fields[2]);
    has_changed |= replace(&question->always, message->fields[3]);
    question->is_announced &= !has_changed;
    return has_changed ? question : NULL;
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

void question_announce(struct question *question) {
    AUTO_BUFFER struct buffer joined = {0};
    if (question->is_announced)
        return;
    question->is_announced = true;
    for (struct slice rest = slice_of(question->text); rest.length;) {
        buffer_append(&joined, slice_trim(slice_take_until(&rest, '\n')));
        buffer_append(&joined, rest.length ? SLICE("; ") : SLICE(""));
    }
    log_line("a request waits; read it in `credproxy pending`, then `credproxy approve %s` or `deny`: %.*s%s",
             question->id, SLICE_ARGS(slice_first(buffer_slice(&joined), ANNOUNCED_TEXT_LIMIT)),
             buffer_length(&joined) > ANNOUNCED_TEXT_LIMIT ? "..." : "");
}
