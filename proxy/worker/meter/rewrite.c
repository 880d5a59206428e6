#include "proxy/worker/meter/rewrite.h"

#include "base/memory.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>

struct edit {
    uint64_t start;
    uint64_t end;
    const char *text;
};

struct edits {
    struct slice body;
    struct arena arena;
    VECTOR(struct edit) all;
};

static void replace(struct edits *edits, const struct member *member, const char *value) {
    vector_push(&edits->arena, &edits->all, ((struct edit){member->start, member->end, value}));
}

/* `inside` is just behind the object's opening brace. */
static void insert(struct edits *edits, uint64_t inside, const char *member) {
    bool is_empty = slice_trim(slice_skip(edits->body, inside)).data[0] == '}';
    vector_push(
        &edits->arena, &edits->all,
        ((struct edit){inside, inside, arena_format(&edits->arena, "%s%s", member, is_empty ? "" : ",")}));
}

struct setting {
    const struct member *member;
    const char *key;
    const struct member *parent;
    const char *parent_key; /* NULL for a member of the root */
};

static void set(struct edits *edits, struct setting setting, const char *value) {
    uint64_t in_root = (uint64_t)(slice_trim(edits->body).data - edits->body.data) + 1;
    const char *member = arena_format(&edits->arena, "\"%s\":%s", setting.key, value);
    if (setting.member->start)
        replace(edits, setting.member, value);
    else if (!setting.parent_key)
        insert(edits, in_root, member);
    else if (!setting.parent->start)
        insert(edits, in_root, arena_format(&edits->arena, "\"%s\":{%s}", setting.parent_key, member));
    else if (setting.parent->kind == JSON_TOKEN_NULL)
        replace(edits, setting.parent, arena_format(&edits->arena, "{%s}", member));
    else
        insert(edits, setting.parent->end, member);
}

/* OpenAI's newer models refuse max_tokens, and the vendors refuse both caps together. But many compatible
 * servers obey only max_tokens. */
static bool obeys_newer_cap(const struct call_request *request, const struct model_endpoint *endpoint) {
    struct slice model = slice_of(request->model);
    slice_take_prefix(&model, SLICE("openai/"));
    bool is_gpt = fnmatch("gpt-[0-9]*", model.data, 0) == 0;
    if (request->members[MEMBER_CAP].number)
        return false;
    if (request->members[MEMBER_NEWER_CAP].number && (endpoint->vendor || is_gpt))
        return true;
    return endpoint->vendor == METER_OPENAI || fnmatch("gpt-[5-9]*", model.data, 0) == 0 ||
           fnmatch("o[0-9]*", model.data, 0) == 0;
}

static struct setting find_obeyed_cap(const struct call_request *request,
                                      const struct model_endpoint *endpoint) {
    const struct member *members = request->members;
    struct setting cap = {&members[MEMBER_CAP], "max_tokens", &members[MEMBER_CAP_PARENT]};
    if (endpoint->api == API_CHAT && obeys_newer_cap(request, endpoint))
        return (struct setting){&members[MEMBER_NEWER_CAP], "max_completion_tokens"};
    if (endpoint->api == API_RESPONSES)
        return (struct setting){cap.member, "max_output_tokens"};
    if (endpoint->api == API_GEMINI)
        return (struct setting){cap.member, "maxOutputTokens", cap.parent, "generationConfig"};
    if (endpoint->api == API_CONVERSE)
        return (struct setting){cap.member, "maxTokens", cap.parent, "inferenceConfig"};
    return cap;
}

static void cap_output(struct edits *edits, const struct call_request *request,
                       const struct model_endpoint *endpoint, uint64_t cap) {
    const char *value = arena_format(&edits->arena, "%" PRIu64, cap);
    struct setting obeyed = find_obeyed_cap(request, endpoint);
    for (const struct member *member = request->members; member <= &request->members[MEMBER_LAST_CAP];
         member++) {
        bool is_loose = !member->number || member->number > cap;
        if (is_loose && member == obeyed.member)
            set(edits, obeyed, value);
        else if (is_loose && member->kind == JSON_TOKEN_NUMBER)
            replace(edits, member, value);
    }
    const struct member *thinking = &request->members[MEMBER_THINKING];
    if (cap != request->bounds.cap && thinking->number >= cap) /* the API wants it below the cap */
        replace(edits, thinking, arena_format(&edits->arena, "%" PRIu64, cap - 1));
}

bool call_rewrite_adds_usage(const struct call_request *request) {
    return request->is_streamed && request->members[MEMBER_INCLUDE_USAGE].kind != JSON_TOKEN_TRUE;
}

static int compare_edits(const void *first, const void *second) {
    const struct edit *a = first;
    const struct edit *b = second;
    return a->start == b->start ? strcmp(a->text, b->text) : a->start < b->start ? -1 : 1;
}

bool call_rewrite(const struct call_request *request, const struct model_endpoint *endpoint, uint64_t cap,
                  struct slice body, struct buffer *out) {
    struct edits edits = {body};
    if (request->bounds.copies && !(request->bounds.traits & CALL_TAKES_NO_CAP))
        cap_output(&edits, request, endpoint, cap ? cap : request->bounds.cap);
    if (call_rewrite_adds_usage(request))
        set(&edits,
            (struct setting){&request->members[MEMBER_INCLUDE_USAGE], "include_usage",
                             &request->members[MEMBER_STREAM_OPTIONS], "stream_options"},
            "true");
    bool is_changed = edits.all.count > 0;
    if (is_changed) {
        uint64_t copied = 0;
        qsort(edits.all.items, edits.all.count, sizeof *edits.all.items, compare_edits);
        vector_each (edit, &edits.all) {
            buffer_append(out, slice_skip(slice_first(body, edit->start), copied));
            buffer_append(out, slice_of(edit->text));
            copied = edit->end;
        }
        buffer_append(out, slice_skip(body, copied));
    }
    arena_free(&edits.arena);
    return is_changed;
}
