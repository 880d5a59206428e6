#include "proxy/keeper/answers.h"

#include "proxy/keeper/session.h"

static enum answer answer_named(struct slice word) {
    enum answer answer = ANSWER_NO;
    while (answer < ANSWER_COUNT && !slice_equals(word, slice_of(answer_names[answer])))
        answer++;
    return answer;
}

static bool carry_out(struct question *question, enum answer answer, struct error *error) {
    struct keeper *keeper = question->keeper;
    if (answer == ANSWER_ALWAYS || answer == ANSWER_SANDBOX)
        questions_label_requests(question);
    if (answer == ANSWER_ALWAYS)
        return offer_write_rule(keeper, &question->offer, question->request.method, question->url, error);
    if (answer != ANSWER_SANDBOX)
        return true;
    struct session *sandbox = session_find(keeper, slice_of(question->request.tenant));
    return sandbox ? session_add_grant(sandbox, question->offer.scope, error)
                   : fail(error, "the sandbox has ended");
}

static const char *why_not_offered(const struct question *question, enum answer answer) {
    if (question->failed & 1U << answer)
        return question->trouble;
    if (answer == ANSWER_ONCE)
        return "its body cannot be shown";
    if (!question->request.is_unlisted)
        return "its rule asks about each request";
    if (!question->offer.scope || answer == ANSWER_SANDBOX)
        return "it is not from a sandbox, or its path is too long";
    return question->offer.file ? "no plain rule would allow just that"
                                : "the proxy cannot write the policy's file";
}

bool answers_take(struct question *question, struct slice word, const struct answerer *answerer,
                  struct error *error) {
    enum answer answer = answer_named(word);
    if (answer == ANSWER_COUNT)
        return fail(error, "an answer is one of once, sandbox, always and no");
    if (!question_offers(question, answer))
        return fail(error, "the answer `%s` is not possible for %s: %s", answer_names[answer], question->id,
                    why_not_offered(question, answer));
    question->is_being_answered = true;
    if (carry_out(question, answer, error)) {
        questions_close_answered(question, answer, answerer);
        return true;
    }
    question->is_being_answered = false;
    question->failed |= 1U << answer;
    question->trouble = arena_format(&question->arena, "%s", error->text);
    question_announce(question);
    return false;
}

bool answers_take_from_command(const struct session *session, const struct control_message *message,
                               struct error *error) {
    struct question *question = questions_find(session->keeper, message->fields[0]);
    return question ? answers_take(question, message->fields[1], &(struct answerer){"cli", &session->caller},
                                   error)
                    : fail(error, "the question %.*s has closed",
                           SLICE_ARGS(slice_first(message->fields[0], QUESTION_ID_SIZE)));
}

/* A failure shows in the question, which stays open. */
void answers_take_from_launcher(const struct session *session, const struct control_message *message) {
    struct question *question = questions_find(session->keeper, message->fields[0]);
    struct error ignored;
    if (question && question_concerns(question, session) &&
        question_lets_launcher(question, session, answer_named(message->fields[1])))
        answers_take(question, message->fields[1], &(struct answerer){"terminal", &session->caller},
                     &ignored);
}
