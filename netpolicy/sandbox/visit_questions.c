/* Passes the sandbox's questions on to its visitors. */
#include "netpolicy/sandbox/visit.h"

#include <unistd.h>

/* A visitor that does not read is passed over early, so that its command's end still fits. */
static bool tell_if_reading(const struct visit *visit, const struct control_message *news) {
    return visit->serial && poll(&(struct pollfd){visit->socket, POLLOUT}, 1, 0) > 0 &&
           control_send(visit->socket, news);
}

bool entries_tell_all(const struct entries *entries, const struct control_message *news) {
    bool is_told = false;
    list_each (link, &entries->visits)
        is_told |= tell_if_reading(visit_of(link), news);
    return is_told;
}

void visit_tell_questions(const struct entries *entries, const struct visit *visit) {
    list_each (link, &entries->prompt->questions.all) {
        struct control_message question = question_message(question_of(link));
        tell_if_reading(visit, &question);
    }
}

static void tell_of_sharing(const struct visit *visit) {
    if (visit->has_terminal)
        control_send(visit->socket, &(struct control_message){CONTROL_TERMINAL, {SLICE(TERMINAL_SHARED)}});
}

/* One command could draw over a question that is asked for another on the same terminal. */
void visit_note_shared_terminal(const struct entries *entries, const struct visit *visit) {
    bool is_shared = visit->session == getsid(0);
    if (is_shared)
        prompt_note_sharing(entries->prompt);
    list_each (link, &entries->visits) {
        const struct visit *other = visit_of(link);
        if (other != visit && other->serial && other->session == visit->session) {
            is_shared = true;
            tell_of_sharing(other);
        }
    }
    if (is_shared)
        tell_of_sharing(visit);
}
