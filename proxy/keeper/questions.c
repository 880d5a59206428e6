#include "proxy/keeper/questions.h"

#include "proxy/common/event/loop.h"
#include "proxy/common/own_address.h"
#include "proxy/keeper/approver.h"
#include "proxy/keeper/audit_event.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    QUESTION_LIMIT = 32, /* this and the rest are for each tenant */
    HOLDER_LIMIT = 256,
    /* A question that ends without approval has taken a person's attention for nothing. */
    WASTED_BURST = 64,
    WASTED_MS = 5 * SECONDS,
    ANNOUNCEMENT_DELAY_MS = 200, /* so that a burst of like requests changes the question once */
    TEXT_LIMIT = 32 * 1024,
};

struct asker {
    struct list link;
    char tenant[NETWORK_NAME_LIMIT + 1];
    struct list questions;
    size_t question_count;
    size_t holder_count;
    uint64_t forgiven_at; /* when its wasted questions no longer count */
};

/* A request in one of the worker's loops. */
struct holder {
    struct list link;
    struct channel *loop;
    uint64_t serial;
    bool is_identical; /* to the one that the question shows */
};

/* How a question ends. */
struct ending {
    const char *outcome;
    enum reason refusal; /* for all of its requests */
    bool approves; /* the identical ones. With neither this nor a refusal, a request is asked about again. */
    bool is_wasted;
};

static struct asker *asker_of(struct list *link) {
    return CONTAINER_OF(link, struct asker, link);
}

static struct question *question_of(struct list *link) {
    return CONTAINER_OF(link, struct question, link);
}

static struct holder *holder_of(struct list *link) {
    return CONTAINER_OF(link, struct holder, link);
}

static void asker_free(struct asker *asker) {
    list_remove(&asker->link);
    free(asker);
}

/* Also forgets the tenants that have gone quiet. */
static struct asker *asker_for(struct keeper *keeper, const char *tenant) {
    list_each (link, &keeper->askers) {
        struct asker *asker = asker_of(link);
        if (strcmp(asker->tenant, tenant) == 0)
            return asker;
        if (!asker->question_count && asker->forgiven_at <= clock_now())
            asker_free(asker);
    }
    struct asker *asker = memory_new(sizeof *asker);
    slice_to_string(slice_of(tenant), asker->tenant, sizeof asker->tenant);
    list_append(&keeper->askers, &asker->link);
    return asker;
}

static void send_decision(struct channel *loop, struct hold_decision decision) {
    channel_send(loop, &(struct control_message){CONTROL_DECIDED, {SLICE_OF_STRUCT(decision)}});
}

static void remove_holder(struct question *question, struct holder *holder) {
    --*(holder->is_identical ? &question->identical : &question->others);
    question->asker->holder_count--;
    list_remove(&holder->link);
    free(holder);
}

static void audit_ending(const struct question *question, const char *outcome,
                         const struct answerer *answerer) {
    struct control_number numbers[3];
    const struct caller *caller = answerer ? answerer->caller : NULL;
    const char *granted = strcmp(outcome, answer_names[ANSWER_SANDBOX]) == 0  ? question->offer.scope
                          : strcmp(outcome, answer_names[ANSWER_ALWAYS]) == 0 ? question->offer.rule
                                                                              : NULL;
    audit_event(
        question->keeper, "answer", question->request.tenant,
        (struct event_detail[]){
            {"question", slice_of(question->id)},
            {"summary", slice_of(question->summary)},
            {"answer", slice_of(outcome)},
            {"rule", slice_of(granted)},
            {"requests", control_format_number(&numbers[0], question->identical), .is_number = true},
            {"by", slice_of(answerer ? answerer->by : NULL)},
            {"uid", caller ? control_format_number(&numbers[1], caller->user) : SLICE(""), .is_number = true},
            {"pid", caller ? control_format_number(&numbers[2], (uint64_t)caller->process) : SLICE(""),
             .is_number = true},
            {"command", slice_of(answerer && !caller ? approver_name(question->approver) : NULL)},
            {"who", answerer ? answerer->who : SLICE("")},
            {0}});
}

static void close_question(struct question *question, struct ending ending, const struct answerer *answerer) {
    struct asker *asker = question->asker;
    audit_ending(question, ending.outcome, answerer);
    list_each (link, &question->holders) {
        struct holder *holder = holder_of(link);
        struct hold_decision decision = {.serial = holder->serial,
                                         .refusal = ending.refusal,
                                         .must_ask_again =
                                             !ending.refusal && !(ending.approves && holder->is_identical)};
        memcpy(decision.question, question->id, sizeof question->id);
        send_decision(holder->loop, decision);
        remove_holder(question, holder);
    }
    if (question->is_shown)
        question_announce_end(question, ending.outcome);
    if (ending.is_wasted)
        asker->forgiven_at = MAX(asker->forgiven_at, clock_now()) + WASTED_MS;
    approver_stop(question);
    asker->question_count--;
    list_remove(&question->link);
    event_free(question->expiry);
    event_free(question->announcement);
    arena_free(&question->arena);
    free(question);
}

void questions_close_answered(struct question *question, enum answer answer,
                              const struct answerer *answerer) {
    close_question(question,
                   (struct ending){answer_names[answer],
                                   answer == ANSWER_NO ? REASON_NOT_APPROVED : REASON_NONE,
                                   .approves = answer != ANSWER_NO && !question->request.has_unseen_body,
                                   .is_wasted = answer == ANSWER_NO},
                   answerer);
}

static void on_expiry(evutil_socket_t unused, short what, void *question) {
    close_question(question, (struct ending){"timeout", REASON_UNANSWERED, .is_wasted = true}, NULL);
}

static void show(struct question *question) {
    question_announce(question);
    if (question->is_shown)
        return;
    question->is_shown = true;
    approver_start(question);
}

static void on_announcement(evutil_socket_t unused, short what, void *question) {
    show(question);
}

static void announce_soon(struct question *question) {
    if (!evtimer_pending(question->announcement, NULL))
        event_add_after(question->announcement, ANNOUNCEMENT_DELAY_MS);
}

/* An approval must not send more writes than the person was shown, so those that come later wait behind it.
 */
static bool may_share_approval(const struct question *question, const struct held_request *request) {
    return slice_equals(SLICE_OF_STRUCT(request->digest), SLICE_OF_STRUCT(question->request.digest)) &&
           (!question->is_shown || question->request.only_reads);
}

static void add_holder(struct question *question, const struct held_request *request, struct channel *loop) {
    struct holder *holder = memory_new(sizeof *holder);
    *holder = (struct holder){
        .loop = loop, .serial = request->serial, .is_identical = may_share_approval(question, request)};
    list_append(&question->holders, &holder->link);
    ++*(holder->is_identical ? &question->identical : &question->others);
    question->asker->holder_count++;
}

static bool is_printable(struct slice text, bool may_have_lines) {
    for (size_t i = 0; i < text.length; i++)
        if (!ascii_is_printable(text.data[i]) && !(may_have_lines && text.data[i] == '\n'))
            return false;
    return text.length <= TEXT_LIMIT;
}

/* The worker reads hostile bytes, so what it says is checked before a person sees it. */
static bool is_fit(struct keeper *keeper, const struct held_request *request,
                   const struct control_message *message) {
    return memchr(request->tenant, 0, sizeof request->tenant) &&
           memchr(request->method, 0, sizeof request->method) &&
           keeper_knows_tenant(keeper, slice_of(request->tenant)) &&
           method_is_valid(slice_of(request->method)) && is_printable(message->fields[1], false) &&
           is_printable(message->fields[2], false) && is_printable(message->fields[3], true);
}

static struct question *find_like(const struct asker *asker, const struct question *draft) {
    list_each (link, &asker->questions) {
        struct question *question = question_of(link);
        if (slice_equals(SLICE_OF_STRUCT(question->request.digest), SLICE_OF_STRUCT(draft->request.digest)) ||
            (draft->offer.scope &&
             slice_equals(slice_of(question->offer.scope), slice_of(draft->offer.scope))))
            return question;
    }
    return NULL;
}

static enum reason judge_new(const struct asker *asker, const struct question *draft) {
    if (!question_offers(draft, ANSWER_ONCE) && !question_offers(draft, ANSWER_SANDBOX) &&
        !question_offers(draft, ANSWER_ALWAYS))
        return REASON_NO_RULE;
    bool has_wasted_many = asker->forgiven_at >= clock_now() + (uint64_t)WASTED_BURST * WASTED_MS;
    return asker->question_count == QUESTION_LIMIT || has_wasted_many ? REASON_QUESTION_FLOOD : REASON_NONE;
}

/* Takes the draft's arena. */
static void open_question(struct question *draft, const struct control_message *message,
                          struct channel *loop) {
    struct keeper *keeper = draft->keeper;
    struct question *question = memory_new(sizeof *question);
    *question = *draft;
    draft->arena = (struct arena){0};
    struct arena *arena = &question->arena;
    random_hex(question->id, QUESTION_ID_SIZE - 1);
    question->summary = arena_copy(arena, message->fields[2].data, message->fields[2].length);
    question->lines = arena_copy(arena, message->fields[3].data, message->fields[3].length);
    question->always = offer_describe_always(arena, &question->offer, question->url);
    question->opened_at = clock_now();
    question->expires_at = question->opened_at + keeper->policy->approvals.timeout_ms;
    question->expiry = memory_require(evtimer_new(keeper->base, on_expiry, question));
    question->announcement = memory_require(evtimer_new(keeper->base, on_announcement, question));
    event_add_after(question->expiry, keeper->policy->approvals.timeout_ms);
    list_append(&question->asker->questions, &question->link);
    question->asker->question_count++;
    add_holder(question, &question->request, loop);
    audit_event(keeper, "question", question->request.tenant,
                (struct event_detail[]){
                    {"question", slice_of(question->id)}, {"summary", slice_of(question->summary)}, {0}});
    (question->request.only_reads ? show : announce_soon)(question);
}

/* The worker learns this only as it dials, and a rule for the address would lift its guard. */
static bool is_for_own_address(const struct question *draft) {
    struct url url;
    bool is_own = false;
    return draft->request.is_unlisted && !url_parse_any(slice_of(draft->url), &url) &&
           url.origin.host.is_address && (!own_address_check(&url.origin.host.address, &is_own) || is_own);
}

static enum reason hold(struct question *draft, const struct control_message *message, struct channel *loop) {
    struct keeper *keeper = draft->keeper;
    if (keeper->is_draining || !is_fit(keeper, &draft->request, message))
        return REASON_ACCESS_ENDED;
    struct asker *asker = draft->asker = asker_for(keeper, draft->request.tenant);
    if (asker->holder_count == HOLDER_LIMIT)
        return REASON_QUESTION_FLOOD;
    draft->url = arena_copy(&draft->arena, message->fields[1].data, message->fields[1].length);
    if (is_for_own_address(draft))
        return REASON_NON_PUBLIC_ADDRESS;
    draft->offer = offer_make(&draft->arena, keeper, &draft->request, draft->url);
    struct question *like = find_like(asker, draft);
    if (like) {
        add_holder(like, &draft->request, loop);
        announce_soon(like);
        return REASON_NONE;
    }
    enum reason refusal = judge_new(asker, draft);
    if (!refusal)
        open_question(draft, message, loop);
    return refusal;
}

void questions_on_held(struct keeper *keeper, const struct control_message *message, struct channel *loop) {
    struct question draft = {.keeper = keeper};
    if (!slice_to_struct(message->fields[0], &draft.request, sizeof draft.request))
        return;
    enum reason refusal = hold(&draft, message, loop);
    if (refusal)
        send_decision(loop, (struct hold_decision){.serial = draft.request.serial, .refusal = refusal});
    arena_free(&draft.arena);
}

static bool withdraw_from(struct question *question, const struct channel *loop, uint64_t serial) {
    list_each (link, &question->holders) {
        if (holder_of(link)->loop != loop || holder_of(link)->serial != serial)
            continue;
        remove_holder(question, holder_of(link));
        if (question->identical)
            announce_soon(question);
        else
            close_question(question, (struct ending){"withdrawn", .is_wasted = true}, NULL);
        return true;
    }
    return false;
}

void questions_on_withdrawn(struct keeper *keeper, const struct control_message *message,
                            struct channel *loop) {
    uint64_t serial = 0;
    slice_to_number(message->fields[0], UINT64_MAX, &serial);
    list_each (asker, &keeper->askers)
        list_each (link, &asker_of(asker)->questions)
            if (withdraw_from(question_of(link), loop, serial))
                return;
}

void questions_review(struct keeper *keeper) {
    list_each (asker, &keeper->askers)
        list_each (link, &asker_of(asker)->questions) {
            AUTO_ARENA struct arena arena = {0};
            struct question *question = question_of(link);
            struct offer offer = offer_make(&arena, keeper, &question->request, question->url);
            if (question->is_being_answered)
                continue;
            if (offers_equal(&offer, &question->offer))
                announce_soon(question);
            else
                close_question(question, (struct ending){"withdrawn"}, NULL);
        }
}

void questions_close_all(struct keeper *keeper) {
    list_each (asker, &keeper->askers) {
        list_each (link, &asker_of(asker)->questions)
            close_question(question_of(link), (struct ending){"stopped", REASON_ACCESS_ENDED}, NULL);
        asker_free(asker_of(asker));
    }
}

struct question *questions_find(struct keeper *keeper, struct slice id) {
    list_each (asker, &keeper->askers)
        list_each (link, &asker_of(asker)->questions)
            if (question_of(link)->is_shown && slice_equals(id, slice_of(question_of(link)->id)))
                return question_of(link);
    return NULL;
}

bool questions_pass_body(struct keeper *keeper, const struct control_message *request, struct error *error) {
    struct question *question = questions_find(keeper, request->fields[0]);
    if (!question || request->descriptor_count != 1 ||
        fcntl(request->descriptors[0], F_GET_SEALS) < 0) /* a pipe could block */
        return fail(error, "the question has closed");
    list_each (link, &question->holders) {
        struct control_message order = *request;
        order.fields[0] = SLICE_OF_STRUCT(holder_of(link)->serial);
        if (holder_of(link)->is_identical) {
            channel_send(holder_of(link)->loop, &order);
            break;
        }
    }
    return true;
}

void questions_label_requests(const struct question *question) {
    list_each (link, &question->holders) {
        struct hold_decision label = {.serial = holder_of(link)->serial, .is_label = true};
        memcpy(label.question, question->id, sizeof question->id);
        send_decision(holder_of(link)->loop, label);
    }
}

void questions_write(struct json_writer *json, struct keeper *keeper) {
    json_begin_array(json);
    list_each (asker, &keeper->askers)
        list_each (link, &asker_of(asker)->questions)
            if (question_of(link)->is_shown)
                question_write(json, question_of(link));
    json_end_array(json);
}
