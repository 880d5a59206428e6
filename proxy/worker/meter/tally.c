#include "proxy/worker/meter/tally.h"

#include "base/memory.h"

#include <sys/param.h>

/* The first roles are the counts. */
enum {
    ITERATION = COUNT_KINDS,                         /* + a count */
    FINAL = ITERATION + COUNT_ADDED_CACHE_WRITE + 1, /* + a count that comes only at the end */
    TIER = FINAL + COUNT_OUTPUT + 1,                 /* + a kind */
    ITERATIONS = TIER + TIER_KIND_COUNT,
    CACHE_DETAIL,
    CACHE_DETAIL_TOKENS,
    CACHE_LIFETIME,
    SEARCH_LIST,
    SEARCH_QUERY,
    OUTPUT_TYPE,
    EVENT_TYPE,
    CHOICE,
    MODEL,
    ID,
    STREAM,
};

static const struct json_place chat[] = {
    PLACE("usage.prompt_tokens", COUNT_INPUT),
    PLACE("usage.completion_tokens", COUNT_OUTPUT),
    PLACE("usage.total_tokens", COUNT_TOTAL),
    PLACE("usage.prompt_tokens_details.cached_tokens", COUNT_CACHED),
    PLACE("usage.prompt_tokens_details.cache_write_tokens", COUNT_CACHE_WRITE),
    PLACE("service_tier", TIER + TIER_SERVICE),
    PLACE("model", MODEL),
    PLACE("choices.*", CHOICE),
    PLACE("choices.*.delta", PLACE_SKIPPED),
    PLACE("choices.*.message", PLACE_SKIPPED),
    PLACE("choices.*.logprobs", PLACE_SKIPPED),
    PLACE("data", PLACE_SKIPPED),
    {{0}},
};

static const struct json_place responses[] = {
    PLACE("usage.input_tokens", COUNT_INPUT),
    PLACE("usage.output_tokens", COUNT_OUTPUT),
    PLACE("usage.total_tokens", COUNT_TOTAL),
    PLACE("usage.input_tokens_details.cached_tokens", COUNT_CACHED),
    PLACE("usage.input_tokens_details.cache_write_tokens", COUNT_CACHE_WRITE),
    PLACE("service_tier", TIER + TIER_SERVICE),
    PLACE("model", MODEL),
    PLACE("prompt_cache_options.ttl", CACHE_LIFETIME),
    PLACE("id", ID),
    PLACE("stream_id", STREAM),
    PLACE("type", EVENT_TYPE),
    PLACE("output", SEARCH_LIST),
    PLACE("output.*.type", OUTPUT_TYPE),
    PLACE("tools", PLACE_SKIPPED),
    {{0}},
};

static const struct json_place messages[] = {
    PLACE("usage.input_tokens", COUNT_INPUT),
    PLACE("usage.output_tokens", COUNT_OUTPUT),
    PLACE("usage.cache_read_input_tokens", COUNT_ADDED_CACHED),
    PLACE("usage.cache_creation_input_tokens", COUNT_ADDED_CACHE_WRITE),
    PLACE("usage.cache_creation.ephemeral_1h_input_tokens", COUNT_CACHE_WRITE_1H),
    PLACE("usage.server_tool_use.web_search_requests", COUNT_SEARCHES),
    PLACE("usage.iterations", ITERATIONS),
    PLACE("usage.iterations.*.input_tokens", ITERATION + COUNT_INPUT),
    PLACE("usage.iterations.*.output_tokens", ITERATION + COUNT_OUTPUT),
    PLACE("usage.iterations.*.cache_read_input_tokens", ITERATION + COUNT_ADDED_CACHED),
    PLACE("usage.iterations.*.cache_creation_input_tokens", ITERATION + COUNT_ADDED_CACHE_WRITE),
    PLACE("usage.service_tier", TIER + TIER_SERVICE),
    PLACE("usage.speed", TIER + TIER_SPEED),
    PLACE("usage.inference_geo", TIER + TIER_REGION),
    PLACE("model", MODEL),
    PLACE("type", EVENT_TYPE),
    PLACE("content", PLACE_SKIPPED),
    {{0}},
};

static const struct json_place gemini[] = {
    PLACE("usageMetadata.promptTokenCount", COUNT_INPUT),
    PLACE("usageMetadata.toolUsePromptTokenCount", COUNT_ADDED_INPUT),
    PLACE("usageMetadata.candidatesTokenCount", COUNT_OUTPUT),
    PLACE("usageMetadata.thoughtsTokenCount", COUNT_ADDED_OUTPUT),
    PLACE("usageMetadata.cachedContentTokenCount", COUNT_CACHED),
    PLACE("usageMetadata.totalTokenCount", COUNT_TOTAL),
    PLACE("usageMetadata.serviceTier", TIER + TIER_SERVICE),
    PLACE("candidates.*.groundingMetadata.webSearchQueries", SEARCH_LIST),
    PLACE("candidates.*.groundingMetadata.webSearchQueries.*", SEARCH_QUERY),
    PLACE("candidates.*.content", PLACE_SKIPPED),
    PLACE(".values", PLACE_SKIPPED),
    {{0}},
};

static const struct json_place converse[] = {
    PLACE("usage.inputTokens", COUNT_INPUT),
    PLACE("usage.outputTokens", FINAL + COUNT_OUTPUT),
    PLACE("usage.cacheReadInputTokens", COUNT_ADDED_CACHED),
    PLACE("usage.cacheWriteInputTokens", COUNT_ADDED_CACHE_WRITE),
    PLACE("usage.cacheDetails.*", CACHE_DETAIL),
    PLACE("usage.cacheDetails.*.inputTokens", CACHE_DETAIL_TOKENS),
    PLACE("usage.cacheDetails.*.ttl", CACHE_LIFETIME),
    PLACE("serviceTier.type", TIER + TIER_SERVICE),
    PLACE("output", PLACE_SKIPPED),
    {{0}},
};

static const struct json_place invoke[] = {
    PLACE("amazon-bedrock-invocationMetrics.inputTokenCount", COUNT_INPUT),
    PLACE("amazon-bedrock-invocationMetrics.outputTokenCount", FINAL + COUNT_OUTPUT),
    PLACE("amazon-bedrock-invocationMetrics.cacheReadInputTokenCount", COUNT_ADDED_CACHED),
    PLACE("amazon-bedrock-invocationMetrics.cacheWriteInputTokenCount", COUNT_ADDED_CACHE_WRITE),
    {{0}},
};

const struct place_table tally_places[API_COUNT] = {
    [API_CHAT] = {{chat}},
    [API_RESPONSES] = {{responses}, "response"},
    [API_MESSAGES] = {{messages}, "message"},
    [API_GEMINI] = {{gemini}, "*"}, /* without alt=sse, a stream is an array */
    [API_CONVERSE] = {{converse}},
    [API_INVOKE] = {{invoke, messages}, "message"},
};

const struct place_table tally_chunk_places = {
    {(const struct json_place[]){PLACE("bytes", PLACE_IN_PARTS), {{0}}}}};

static void take_number(struct tally *tally, unsigned role, struct slice text) {
    uint64_t number = 0;
    if (!slice_to_number(slice_take_until(&text, '.'), TOKEN_COUNT_MOST,
                         &number)) /* some servers write 12.0 */
        return;
    if (role >= ITERATION && role < FINAL) {
        tally->iterations[role - ITERATION] = spend_sum(tally->iterations[role - ITERATION], number);
        return;
    }
    enum count count = role >= FINAL ? role - FINAL : role;
    /* Totals only grow, and some servers write 0 for one that an event does not repeat. */
    tally->counts[count] = number ? number : tally->counts[count];
    tally->has_usage = true;
    tally->has_cache_split |= count == COUNT_CACHE_WRITE_1H;
    tally->has_counts |= count == COUNT_INPUT;
    tally->is_last_event |= role >= FINAL;
}

static void take_event_type(struct tally *tally, const struct found *type) {
    tally->has_begun |= found_is(type, "response.created");
    tally->is_last_event |= found_is(type, "message_stop") || found_is(type, "response.completed") ||
                            found_is(type, "response.incomplete") || found_is(type, "response.failed");
    tally->has_error |= found_is(type, "error");
}

bool tally_is_long_lifetime(const struct found *ttl) {
    return ttl->token.kind == JSON_TOKEN_STRING && !found_is(ttl, "5m") && !found_is(ttl, "30m");
}

static void end_cache_detail(struct tally *tally) {
    uint64_t *long_lived = &tally->counts[COUNT_CACHE_WRITE_1H];
    *long_lived = spend_sum(*long_lived, tally->is_cache_long ? tally->cache_detail : 0);
    tally->has_cache_split = true;
    tally->is_cache_long = false;
    tally->cache_detail = 0;
}

void tally_take(struct tally *tally, const struct found *found) {
    unsigned role = found->place->role;
    enum json_token_kind kind = found->token.kind;
    if (role < TIER && kind == JSON_TOKEN_NUMBER)
        take_number(tally, role, found->token.text);
    else if (role >= TIER && role < ITERATIONS && kind == JSON_TOKEN_STRING)
        tiers_set(&tally->tiers, role - TIER, found->token.text);
    else if (role == ITERATIONS && kind == JSON_TOKEN_BEGIN_ARRAY)
        memset(tally->iterations, 0, sizeof tally->iterations);
    else if (role == CACHE_DETAIL && found_is_end(found))
        end_cache_detail(tally);
    else if (role == CACHE_DETAIL_TOKENS)
        slice_to_number(found->token.text, TOKEN_COUNT_MOST, &tally->cache_detail);
    else if (role == CACHE_LIFETIME)
        tally->is_cache_long = tally_is_long_lifetime(found);
    else if (role == SEARCH_LIST && kind == JSON_TOKEN_BEGIN_ARRAY)
        tally->counts[COUNT_SEARCHES] = 0;
    else if (role == SEARCH_QUERY || (role == OUTPUT_TYPE && found_is(found, "web_search_call")))
        tally->counts[COUNT_SEARCHES]++;
    else if (role == EVENT_TYPE)
        take_event_type(tally, found);
    else if (role == CHOICE)
        tally->has_choice = true;
    else if (role == MODEL && found->token.text.length)
        found_copy(found, tally->model, sizeof tally->model);
    else if (role == ID || role == STREAM)
        found_copy(found, role == ID ? tally->id : tally->stream, CALL_ID_SIZE);
}

void tally_take_fields(struct tally *tally, const struct fields *fields) {
    static const struct json_place names[] = {
        PLACE("x-amzn-bedrock-input-token-count", COUNT_INPUT),
        PLACE("x-amzn-bedrock-output-token-count", FINAL + COUNT_OUTPUT),
        PLACE("x-amzn-bedrock-cache-read-input-token-count", COUNT_ADDED_CACHED),
        PLACE("x-amzn-bedrock-cache-write-input-token-count", COUNT_ADDED_CACHE_WRITE),
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct field *field = fields_find_named(fields, names[i].path, NULL);
        if (field)
            take_number(tally, names[i].role, field->value);
    }
    tally->has_ended = tally->is_last_event;
}

static struct token_counts add_up(const struct tally *tally) {
    uint64_t counts[COUNT_KINDS];
    for (size_t i = 0; i < COUNT_KINDS; i++)
        counts[i] = MAX(tally->counts[i], i < COUNT_OF(tally->iterations) ? tally->iterations[i] : 0);
    uint64_t input = counts[COUNT_INPUT] + counts[COUNT_ADDED_INPUT] + counts[COUNT_ADDED_CACHED] +
                     counts[COUNT_ADDED_CACHE_WRITE];
    /* Some compatible servers count their reasoning only in the total. */
    uint64_t output =
        MAX(counts[COUNT_OUTPUT] + counts[COUNT_ADDED_OUTPUT], spend_difference(counts[COUNT_TOTAL], input));
    return (struct token_counts){.input = input,
                                 .cached = counts[COUNT_CACHED] + counts[COUNT_ADDED_CACHED],
                                 .cache_write = counts[COUNT_CACHE_WRITE] + counts[COUNT_ADDED_CACHE_WRITE],
                                 .cache_write_1h = counts[COUNT_CACHE_WRITE_1H],
                                 .output = output,
                                 .searches = counts[COUNT_SEARCHES]};
}

struct call_ending tally_ending(const struct tally *tally, bool may_cache_long) {
    bool is_counted = tally->has_counts && (tally->has_ended || tally->is_whole);
    struct token_counts counts = add_up(tally);
    if (!tally->has_cache_split && (may_cache_long || tally->is_cache_long))
        counts.cache_write_1h = counts.cache_write;
    return (struct call_ending){is_counted ? CALL_COUNTED : CALL_UNCOUNTED, counts};
}
