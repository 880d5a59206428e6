#include "proxy/worker/exchange/approval.h"

#include "base/file.h"
#include "proxy/worker/context/keeper_link.h"
#include "proxy/worker/exchange/question.h"
#include "proxy/worker/exchange/state.h"

enum {
    /* The keeper bounds the questions. This only keeps a flood from filling the channel to it. */
    HELD_REQUEST_US = 10 * 1000,
    HELD_REQUEST_BURST = 512,
};

static _Thread_local struct table awaited; /* exchanges, by serial */
static _Thread_local uint64_t last_serial;

static void stop_awaiting(struct approval *approval) {
    table_remove(&awaited, NULL, SLICE_OF_STRUCT(approval->decision.serial));
    if (!awaited.count)
        table_free(&awaited);
    approval->state = APPROVAL_UNASKED;
}

void approval_withdraw(struct approval *approval) {
    struct control_number serial;
    if (approval->state != APPROVAL_AWAITED)
        return;
    keeper_link_send(&(struct control_message){CONTROL_WITHDRAWN,
                                               {control_format_number(&serial, approval->decision.serial)}});
    stop_awaiting(approval);
}

static void ask(struct exchange *exchange, struct digest terms) {
    struct approval *approval = &exchange->approval;
    *approval = (struct approval){APPROVAL_AWAITED, terms, {.serial = ++last_serial}};
    exchange->attempt.question = NULL;
    table_put(&awaited, NULL, SLICE_OF_STRUCT(last_serial), exchange);
    AUTO_QUESTION struct question question = {0};
    question_compose(&question, exchange);
    question.request.serial = last_serial;
    keeper_link_send(
        &(struct control_message){CONTROL_HELD,
                                  {SLICE_OF_STRUCT(question.request), buffer_slice(&question.url),
                                   buffer_slice(&question.summary), buffer_slice(&question.lines)}});
}

bool approval_await(struct exchange *exchange, enum reason *refusal) {
    struct approval *approval = &exchange->approval;
    struct digest terms = question_terms(exchange->attempt.rule);
    if (approval->state != APPROVAL_UNASKED &&
        slice_equals(SLICE_OF_STRUCT(terms), SLICE_OF_STRUCT(approval->terms))) {
        *refusal = approval->decision.refusal;
        return approval->state == APPROVAL_DECIDED;
    }
    bool is_new = !approval->decision.serial;
    if (is_new && !bucket_take(&exchange->tenant->held_requests, HELD_REQUEST_US,
                               (uint64_t)HELD_REQUEST_BURST * HELD_REQUEST_US)) {
        *refusal = REASON_QUESTION_FLOOD;
        return true;
    }
    approval_withdraw(approval);
    ask(exchange, terms);
    return false;
}

bool approval_is_given(const struct approval *approval) {
    return approval->state == APPROVAL_DECIDED && !approval->decision.refusal;
}

void approvals_on_decision(const struct control_message *message) {
    struct hold_decision decision;
    struct exchange *exchange = slice_to_struct(message->fields[0], &decision, sizeof decision)
                                    ? table_get(&awaited, NULL, SLICE_OF_STRUCT(decision.serial))
                                    : NULL;
    if (!exchange)
        return;
    struct approval *approval = &exchange->approval;
    if (decision.is_label) {
        approval->decision = decision;
        exchange->attempt.question = approval->decision.question;
        return;
    }
    stop_awaiting(approval);
    if (!decision.must_ask_again) {
        approval->state = APPROVAL_DECIDED;
        approval->decision = decision;
        exchange->attempt.question = decision.question[0] ? approval->decision.question : NULL;
    }
    if (exchange->phase == PHASE_ASKING) /* after a reload it may be gathering more of its body */
        task_schedule(&exchange->task);
}

void approvals_write_body(const struct control_message *message) {
    const struct exchange *exchange = table_get(&awaited, NULL, message->fields[0]);
    if (exchange && message->descriptor_count && exchange->upload.has_ended)
        descriptor_write(message->descriptors[0], buffer_slice(&exchange->upload.start));
}
