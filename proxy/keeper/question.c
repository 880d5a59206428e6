#include "proxy/keeper/question.h"

#include "base/system.h"
#include "conf/judging/scope.h"
#include "conf/model/locations.h"
#include "proxy/keeper/session.h"
#include "proxy/keeper/status.h"

const char *const answer_names[ANSWER_COUNT] = {"no", "once", "sandbox", "always"};

bool question_offers(const struct question *question, enum answer answer) {
    bool is_possible[ANSWER_COUNT] = {
        [ANSWER_NO] = true,
        [ANSWER_ONCE] = !question->request.has_unseen_body,
        [ANSWER_SANDBOX] = question->offer.has_sandbox,
        [ANSWER_ALWAYS] = question->offer.rule != NULL,
    };
    return is_possible[answer] && !(question->failed & 1U << answer);
}

bool question_lets_launcher(const struct question *question, const struct session *launcher,
                            enum answer answer) {
    return answer == ANSWER_NO || caller_administers(&launcher->caller) ||
           (question->keeper->policy->approvals.trusts_launchers && answer != ANSWER_ALWAYS);
}

bool question_concerns(const struct question *question, const struct session *session) {
    return session->hears_refusals && strcmp(session->sandbox, question->request.tenant) == 0;
}

static const char *describe_scope(struct arena *arena, const struct question *question) {
    struct slice scope = slice_of(question->offer.scope);
    if (!question_offers(question, ANSWER_SANDBOX))
        return "";
    bool is_wide = slice_take_prefix(&scope, SLICE(SCOPE_ANY_METHOD " "));
    return arena_format(arena, "allows %s%s%s, with no secret, until the sandbox ends",
                        is_wide ? "all of " : "", scope.data, is_wide ? "" : " with any query and body");
}

static void append_text(const struct question *question, struct buffer *out) {
    AUTO_ARENA struct arena arena = {0};
    buffer_append_format(out, "%s\n", question->summary);
    if (question->identical > 1)
        buffer_append_format(out, "%zu identical requests wait, and an approval sends them all\n",
                             question->identical);
    buffer_append(out, slice_of(question->lines));
    if (strstr(question->lines, "[CUT: ") && strstr(question->lines, "\nbody: "))
        buffer_append_format(out, "for the whole body: credproxy pending --body %s\n", question->id);
    if (question->others)
        buffer_append_format(out, "other requests that wait behind it: %zu\n", question->others);
    if (question_offers(question, ANSWER_SANDBOX))
        buffer_append_format(out, "`sandbox` %s\n", describe_scope(&arena, question));
    if (question->trouble) {
        buffer_append(out, SLICE("the last answer failed: "));
        buffer_append_percent_encoded(out, slice_of(question->trouble), URL_PUNCTUATION " ");
        buffer_append_byte(out, '\n');
    }
}

static void append_proxy(const struct question *question, struct buffer *out) {
    AUTO_ARENA struct arena arena = {0};
    const char *usual = location_defaults(&arena).control;
    const char *control = question->keeper->policy->control;
    if (!question->keeper->is_private && !slice_equals(slice_of(control), slice_of(usual))) {
        buffer_append(out, SLICE(QUESTION_PROXY_LINE));
        buffer_append_percent_encoded(out, slice_of(control), URL_PUNCTUATION);
        buffer_append_byte(out, '\n');
    }
}

static void announce_to(const struct question *question, const struct session *launcher) {
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer offered = {0};
    append_text(question, &text);
    append_proxy(question, &text);
    for (enum answer answer = ANSWER_ONCE; answer < ANSWER_COUNT; answer++)
        if (question_offers(question, answer) && question_lets_launcher(question, launcher, answer))
            buffer_append_format(&offered, "%s ", answer_names[answer]);
    if (!question_lets_launcher(question, launcher, ANSWER_ONCE))
        buffer_append(&text, SLICE("only the proxy's operator can approve it\n"));
    channel_offer(launcher->channel, &(struct control_message){
                                         CONTROL_QUESTION,
                                         {slice_of(question->id), slice_trim(buffer_slice(&text)),
                                          slice_trim(buffer_slice(&offered)), slice_of(question->always)}});
}

void question_announce(const struct question *question) {
    list_each (link, &question->keeper->sessions)
        if (question_concerns(question, session_of(link)))
            announce_to(question, session_of(link));
}

void question_announce_end(const struct question *question, const char *outcome) {
    list_each (link, &question->keeper->sessions)
        if (question_concerns(question, session_of(link)))
            channel_send(session_of(link)->channel,
                         &(struct control_message){CONTROL_QUESTION_CLOSED,
                                                   {slice_of(question->id), slice_of(outcome)}});
}

void question_write(struct json_writer *json, const struct question *question) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer text = {0};
    const struct session *sandbox = session_find(question->keeper, slice_of(question->request.tenant));
    uint64_t now = clock_now();
    append_text(question, &text);
    json_begin_object(json);
    json_write_string(JSON_KEY(json, "id"), question->id);
    json_write_string(JSON_KEY(json, "sandbox"), question->request.tenant);
    status_write_text(JSON_KEY(json, "name"), sandbox ? sandbox->label.text : NULL);
    if (sandbox)
        label_write_container(json, &sandbox->label);
    json_write_string(JSON_KEY(json, "kind"), question->request.is_unlisted ? "unlisted" : "rule");
    json_write_string(JSON_KEY(json, "method"), question->request.method);
    json_write_string(JSON_KEY(json, "url"), question->url);
    json_write_string(JSON_KEY(json, "summary"), question->summary);
    json_write_bytes(JSON_KEY(json, "text"), slice_trim(buffer_slice(&text)));
    json_write_number(JSON_KEY(json, "requests"), question->identical);
    json_write_number(JSON_KEY(json, "others"), question->others);
    json_begin_array(JSON_KEY(json, "answers"));
    for (enum answer answer = ANSWER_NO; answer < ANSWER_COUNT; answer++)
        if (question_offers(question, answer))
            json_write_string(json, answer_names[answer]);
    json_end_array(json);
    status_write_text(JSON_KEY(json, "for_sandbox"), describe_scope(&arena, question));
    status_write_text(JSON_KEY(json, "always"),
                      question_offers(question, ANSWER_ALWAYS) ? question->always : NULL);
    json_write_number(JSON_KEY(json, "age_s"), (now - question->opened_at) / SECONDS);
    json_write_number(JSON_KEY(json, "expires_in_s"),
                      question->expires_at > now ? (question->expires_at - now) / SECONDS : 0);
    json_end_object(json);
}
