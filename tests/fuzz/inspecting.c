#include "tests/fuzz/inspecting.h"

static const struct slice policy_text = SLICE_INIT(
    "allow:\n"
    "- {url: git.test, git: {push: refs/heads/agent/*, delete: refs/heads/agent/tmp/*}}\n"
    "- {url: graphql.test, graphql: {mutations: addComment}}\n"
    "- {url: mcp.test, mcp: {tools: [get_*, {name: comment, arguments: {repo: acme/*, '*': '**'}}]}}\n");

const struct body_rules *inspecting_rules(enum body_kind kind) {
    static struct policy *policy;
    if (!policy)
        policy = fuzz_load_policy(policy_text, &(struct error){0});
    assert(policy && policy->main->allow.items[kind]->body->kind == kind);
    return policy->main->allow.items[kind]->body;
}

/* Each line starts with our own words or indent, and has nothing that a terminal would act on. */
static void check_shown(struct slice lines) {
    while (lines.length) {
        struct slice line = slice_take_until(&lines, '\n');
        assert(slice_take_prefix(&line, SLICE("- ")) || slice_take_prefix(&line, SLICE("    ")));
        assert(slice_is_word(line, URL_PUNCTUATION " #") && !memmem(line.data, line.length, "   ", 3));
    }
}

/* Asking changes no verdict. */
static void check_question(const struct inspection *plain, struct slice body) {
    struct inspection *asking = memory_new(sizeof *asking);
    *asking = (struct inspection){
        .rules = plain->rules, .request = plain->request, .url = plain->url, .asks_about_all = true};
    assert(inspect(asking, body, true) && !asking->reason == !plain->reason);
    check_shown(buffer_slice(&asking->actions.asked));
    inspection_free(asking);
}

enum reason inspecting_judge(enum body_kind kind, struct slice target, struct slice body, uint64_t *seed,
                             struct buffer *answer) {
    struct field fields[] = {{SLICE("Content-Type"), SLICE("application/json"), FIELD_CONTENT_TYPE},
                             {SLICE("Content-Encoding"), SLICE("gzip"), FIELD_CONTENT_ENCODING}};
    bool is_gzip = slice_equals(slice_first(body, 2), SLICE("\x1f\x8b"));
    struct message request = {
        .method = SLICE("POST"), .target = target, .fields = {fields, 1 + is_gzip}, .has_body = true};
    struct url url = {0};
    if (url_parse_target(target, &url))
        return REASON_MALFORMED;
    struct inspection *inspection = memory_new(sizeof *inspection);
    *inspection = (struct inspection){.rules = inspecting_rules(kind), .request = &request, .url = &url};
    bool is_decided = false;
    for (struct slice rest = body; seed && rest.length && !is_decided;) {
        fuzz_take_piece(seed, &rest);
        is_decided = inspect(inspection, slice_first(body, body.length - rest.length), false);
    }
    assert(is_decided || inspect(inspection, body, true));

    /* The detail goes into the audit log and the refusal, so it must be plain text. */
    struct slice detail = buffer_slice(&inspection->detail);
    assert(!detail.length || slice_is_word(detail, " /_-.,:;@'`+%"));
    if (answer)
        buffer_append(answer, buffer_slice(&inspection->answer));
    check_question(inspection, body);
    enum reason reason = inspection->reason;
    inspection_free(inspection);
    return reason;
}
