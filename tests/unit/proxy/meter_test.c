#include "proxy/keeper/estimate.h"
#include "proxy/worker/meter/reading.h"
#include "proxy/worker/meter/rewrite.h"
#include "tests/unit/proxy/filtering.h"

#define DATA(json) "data: " json "\n\n"

static struct call_ending read_in_pieces(enum model_api api, struct slice body, bool is_whole,
                                         uint64_t *seed) {
    struct reading reading = {0};
    reading_start(&reading, api, FRAMING_UNKNOWN);
    for (size_t most = 1 + random_below(seed, 400); body.length;) {
        struct slice piece = slice_first(body, 1 + random_below(seed, most));
        AUTO_FREE char *copy = exact_copy(piece);
        reading_feed(&reading, (struct slice){copy, piece.length});
        body = slice_skip(body, piece.length);
    }
    if (is_whole)
        reading_end(&reading);
    reading_free(&reading);
    return tally_ending(&reading.tally, false);
}

static void assert_counts(enum model_api api, struct slice body, struct token_counts expected) {
    for (uint64_t round = 0, seed = 1; round < 100; round++) {
        struct call_ending ending = read_in_pieces(api, body, true, &seed);
        cr_assert(ending.outcome == CALL_COUNTED && memcmp(&ending.counts, &expected, sizeof expected) == 0,
                  "%.*s", SLICE_ARGS(body));
    }
    /* Whoever hangs up before the last count gains nothing. */
    for (uint64_t length = 0, seed = 1; length < body.length; length++) {
        struct call_ending ending = read_in_pieces(api, slice_first(body, length), false, &seed);
        cr_assert(ending.outcome == CALL_UNCOUNTED ||
                  memcmp(&ending.counts, &expected, sizeof expected) == 0);
    }
}

Test(meter, counts_are_found_by_their_place_however_a_reply_is_cut) {
    assert_counts(API_CHAT,
                  SLICE(DATA("{\"choices\":[{\"delta\":{\"content\":\"\\\"usage\\\":{\\\"prompt_tokens\\\":1}"
                             "\"}}],\"usage\":null}")
                            DATA("{\"usage\":{\"prompt_tokens\":70,\"completion_tokens\":1}}")
                                DATA("{\"usage\":{\"prompt_tokens\":70,\"completion_tokens\":30,\"prompt_"
                                     "tokens_details\":{\"cached_tokens\":20}},"
                                     "\"x\":{\"usage\":{\"prompt_tokens\":2}}}") DATA("[DONE]")),
                  (struct token_counts){.input = 70, .cached = 20, .output = 30});
    assert_counts(API_RESPONSES,
                  SLICE(DATA("{\"type\":\"response.completed\",\"response\":{\"output\":[{\"type\":\"web_"
                             "search_call\"},{\"type\":\"message\"}],"
                             "\"usage\":{\"input_tokens\":70,\"output_tokens\":30},\"metadata\":{\"usage\":{"
                             "\"input_tokens\":1}}}}")),
                  (struct token_counts){.input = 70, .output = 30, .searches = 1});
    assert_counts(
        API_MESSAGES,
        SLICE(
            DATA("{\"type\":\"message_start\",\"message\":{\"usage\":{\"input_tokens\":5,\"cache_read_input_"
                 "tokens\":20,"
                 "\"cache_creation_input_tokens\":10,\"cache_creation\":{\"ephemeral_1h_input_tokens\":4},"
                 "\"output_tokens\":1}}}")
                DATA("{\"type\":\"message_delta\",\"usage\":{\"input_tokens\":null,\"output_tokens\":9,"
                     "\"iterations\":[{\"input_tokens\":5}]}}")
                    DATA("{\"type\":\"message_delta\",\"usage\":{\"output_tokens\":10,\"iterations\":["
                         "{\"input_tokens\":35,\"output_tokens\":20},{\"input_tokens\":5,\"output_tokens\":"
                         "10}]}}") DATA("{\"type\":\"message_stop\"}")),
        (struct token_counts){
            .input = 70, .cached = 20, .cache_write = 10, .cache_write_1h = 4, .output = 30});
    assert_counts(API_GEMINI,
                  SLICE(" [{\"usageMetadata\":{\"promptTokenCount\":60,\"candidatesTokenCount\":2}},\r\n"
                        "{\"usageMetadata\":{\"promptTokenCount\":60,\"toolUsePromptTokenCount\":10,"
                        "\"candidatesTokenCount\":5,"
                        "\"thoughtsTokenCount\":25,\"cachedContentTokenCount\":20}}]"),
                  (struct token_counts){.input = 70, .cached = 20, .output = 30});
}

static void append_aws_frame(struct buffer *out, struct slice payload) {
    uint32_t prelude[] = {htobe32((uint32_t)payload.length + 19), htobe32(3), 0};
    buffer_append(out, SLICE_OF_STRUCT(prelude));
    buffer_append_format(out, "{h}%.*scrc!", SLICE_ARGS(payload));
}

Test(meter, bedrocks_frames_are_read_and_so_is_the_base64_in_them) {
    AUTO_BUFFER struct buffer chunk = {0};
    AUTO_BUFFER struct buffer stream = {0};
    buffer_append(&chunk, SLICE("{\"bytes\":\""));
    buffer_append_base64(
        &chunk, SLICE("{\"usage\":{\"cache_read_input_tokens\":20},\"amazon-bedrock-invocationMetrics\":"
                      "{\"inputTokenCount\":50,\"outputTokenCount\":30}}"));
    buffer_append(&chunk, SLICE("\"}"));
    append_aws_frame(&stream, SLICE(""));
    append_aws_frame(&stream, buffer_slice(&chunk));
    assert_counts(API_INVOKE, buffer_slice(&stream),
                  (struct token_counts){.input = 70, .cached = 20, .output = 30});
    append_aws_frame(
        &stream, SLICE("{\"usage\":{\"inputTokens\":50,\"outputTokens\":30,\"cacheReadInputTokens\":20}}"));
    assert_counts(API_CONVERSE, buffer_slice(&stream),
                  (struct token_counts){.input = 70, .cached = 20, .output = 30});
}

Test(meter, bedrock_tells_how_long_each_part_of_the_cache_lives) {
    assert_counts(
        API_CONVERSE,
        SLICE(
            "{\"usage\":{\"inputTokens\":1,\"outputTokens\":2,\"cacheWriteInputTokens\":30,\"cacheDetails\":"
            "[{\"inputTokens\":10,\"ttl\":\"1h\"},{\"ttl\":\"5m\",\"inputTokens\":20}]}}"),
        (struct token_counts){.input = 31, .cache_write = 30, .cache_write_1h = 10, .output = 2});
}

Test(meter, a_stream_that_ends_in_an_error_has_no_count) {
    struct slice body = SLICE(DATA("{\"message\":{\"usage\":{\"input_tokens\":5,\"output_tokens\":1}}}")
                                  DATA("{\"type\":\"error\"}"));
    struct call_ending ending = read_in_pieces(API_MESSAGES, body, true, &(uint64_t){1});
    cr_assert(ending.outcome == CALL_UNCOUNTED && ending.counts.input == 5);
}

Test(meter, only_the_event_that_we_asked_for_is_hidden) {
#define WORD DATA("{\"choices\":[{\"delta\":{}}],\"usage\":{\"prompt_tokens\":7}}")
    for (uint64_t round = 0, seed = 1; round < 300; round++) {
        AUTO_FILTERED struct filtered reply;
        struct reading reading = {0};
        filtered_init(&reply);
        reading_start(&reading, API_CHAT, FRAMING_UNKNOWN);
        reply.chain.options.reading = &reading;
        reply.chain.options.hides_usage = true;
        cr_assert_null(filter_chain_open(&reply.chain, &(struct message){.status = 200, .has_body = true}));
        cr_assert_null(filtered_write(
            &reply, SLICE(WORD DATA("{\"choices\":[],\"usage\":{\"prompt_tokens\":9}}") DATA("[DONE]")),
            &seed, round + 1));
        assert_slice(buffer_slice(&reply.shown), WORD "\n" DATA("[DONE]"));
        cr_assert_eq(tally_ending(&reading.tally, false).counts.input, 9);
    }
}

static struct call_request read_call(struct model_endpoint endpoint, const char *body) {
    struct call_request request = {0};
    struct error error;
    cr_assert(call_request_read(&request, &endpoint, &(struct fields){0}, slice_of(body), &error), "%s",
              error.text);
    return request;
}

Test(meter, a_cap_goes_where_the_server_obeys_it) {
    static const struct {
        struct model_endpoint endpoint;
        const char *body;
        const char *capped;
    } cases[] = {
        {{ENDPOINT_CALL, API_CHAT, METER_OPENAI}, " { }", " {\"max_completion_tokens\":2000 }"},
        {{ENDPOINT_CALL, API_CHAT, METER_OPENAI}, "{\"max_tokens\":9000}", "{\"max_tokens\":2000}"},
        {{ENDPOINT_CALL, API_CHAT, METER_OPENAI},
         "{\"max_tokens\":null,\"max_completion_tokens\":null}",
         "{\"max_tokens\":null,\"max_completion_tokens\":2000}"},
        {{ENDPOINT_CALL, API_CHAT},
         "{\"max_completion_tokens\":9000,\"n_predict\":-1}",
         "{\"max_tokens\":2000,\"max_completion_tokens\":2000,\"n_predict\":2000}"},
        {{ENDPOINT_CALL, API_CHAT, METER_GEMINI},
         "{\"max_completion_tokens\":9000}",
         "{\"max_completion_tokens\":2000}"},
        {{ENDPOINT_CALL, API_CHAT},
         "{\"model\":\"gpt-5\"}",
         "{\"max_completion_tokens\":2000,\"model\":\"gpt-5\"}"},
        {{ENDPOINT_CALL, API_MESSAGES}, "{\"max_tokens\":0}", "{\"max_tokens\":2000}"},
        {{ENDPOINT_CALL, API_MESSAGES},
         "{\"max_tokens\":9000,\"thinking\":{\"budget_tokens\":8000}}",
         "{\"max_tokens\":2000,\"thinking\":{\"budget_tokens\":1999}}"},
        {{ENDPOINT_CALL, API_GEMINI},
         "{\"generation_config\":{\"max_output_tokens\":0}}",
         "{\"generation_config\":{\"max_output_tokens\":2000}}"},
        {{ENDPOINT_CALL, API_GEMINI},
         "{\"generationConfig\":null}",
         "{\"generationConfig\":{\"maxOutputTokens\":2000}}"},
        {{ENDPOINT_CALL, API_CONVERSE},
         "{\"a\":{\"maxTokens\":1}}",
         "{\"inferenceConfig\":{\"maxTokens\":2000},\"a\":{\"maxTokens\":1}}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_BUFFER struct buffer out = {0};
        struct call_request request = read_call(cases[i].endpoint, cases[i].body);
        cr_assert(call_rewrite(&request, &cases[i].endpoint, 2000, slice_of(cases[i].body), &out));
        assert_slice(buffer_slice(&out), cases[i].capped);
    }
}

Test(meter, a_call_that_only_fills_anthropics_cache_gets_no_output) {
    struct model_endpoint endpoint = {ENDPOINT_CALL, API_MESSAGES, METER_ANTHROPIC};
    cr_assert_eq(read_call(endpoint, "{\"max_tokens\":0}").bounds.copies, 0);
    cr_assert_eq(read_call(endpoint, "{\"max_tokens\":-1}").bounds.copies, 1);
}

Test(meter, input_that_the_body_does_not_bound_is_noticed) {
    static const struct {
        enum model_api api;
        uint64_t traits;
        const char *body;
    } cases[] = {
        {API_RESPONSES, 0,
         "{\"input\":[{\"id\":\"a\",\"type\":\"reasoning\",\"encrypted_content\":\"x\"}],\"background\":"
         "false}"},
        {API_RESPONSES, 0,
         "{\"tools\":[{\"type\":\"function\",\"parameters\":{\"file_id\":{}}}],\"conversation\":null}"},
        {API_RESPONSES, CALL_HAS_REFERENCE, "{\"input\":[{\"role\":\"user\"},{\"id\":\"a\"}]}"},
        {API_RESPONSES, CALL_HAS_REFERENCE, "{\"input\":[{\"content\":[{\"File_\\u0069d\":\"a\"}]}]}"},
        {API_RESPONSES, CALL_HAS_SERVER_TOOL, "{\"tools\":[{\"type\":\"web_search\"}]}"},
        {API_CHAT, CALL_HAS_DOCUMENT,
         "{\"messages\":[{\"content\":[{\"image_url\":\"data:application/pdf;base64,AA\"}]}]}"},
        {API_CHAT, 0,
         "{\"response_format\":{\"json_schema\":{\"schema\":{\"properties\":{\"file_data\":{}}}}}}"},
        {API_MESSAGES, 0, "{\"messages\":[{\"content\":[{\"input\":{\"source\":{\"url\":\"a\"}}}]}]}"},
        {API_MESSAGES, CALL_HAS_DOCUMENT,
         "{\"messages\":[{\"content\":[{\"source\":{\"media_type\":\"application/pdf\"}}]}]}"},
        {API_GEMINI, CALL_HAS_REFERENCE, "{\"contents\":{\"parts\":{\"file_data\":{\"file_uri\":\"a\"}}}}"},
        {API_CONVERSE, CALL_MAY_CACHE_LONG, "{\"system\":[{\"cachePoint\":{\"ttl\":\"1h\"}}]}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_assert_eq(
            read_call((struct model_endpoint){ENDPOINT_CALL, cases[i].api}, cases[i].body).bounds.traits,
            cases[i].traits, "%s", cases[i].body);
}

Test(meter, an_image_counts_as_one_and_text_in_its_place_by_its_size) {
    for (int is_text = 0; is_text < 2; is_text++) {
        AUTO_FREE char *body = memory_format(
            "{\"messages\":[{\"content\":[{\"source\":{\"data\":\"%0*d\",\"media_type\":\"%s\"}}]}]}", 100000,
            0, is_text ? "text/plain" : "image/png");
        struct call_bounds bounds =
            read_call((struct model_endpoint){ENDPOINT_CALL, API_MESSAGES}, body).bounds;
        cr_assert(is_text ? bounds.input > 100000 : bounds.input < 200 && bounds.images == 1);
    }
}

Test(meter, no_call_within_its_bounds_costs_more_than_was_reserved) {
    size_t fitted = 0;
    for (uint64_t round = 0, seed = 1; round < 20000; round++) {
        struct appraisal call = {.bounds = {.input = random_below(&seed, 50000),
                                            .copies = random_below(&seed, 4),
                                            .cap = random_below(&seed, 2) * random_below(&seed, 50000),
                                            .usual_cap = 8192,
                                            .least_cap = 16,
                                            .traits = CALL_MAY_CACHE_LONG},
                                 .tiers = random_below(&seed, 2) ? "fast" : "",
                                 .price = {random_below(&seed, USD), random_below(&seed, USD),
                                           random_below(&seed, USD), random_below(&seed, USD),
                                           random_below(&seed, USD), .long_input = {20000, 2000, 1500},
                                           .tiers = {{"fast", random_below(&seed, 3000)}}}};
        struct spend left = {random_below(&seed, 200000), random_below(&seed, USD / 5)};
        struct estimate estimate = estimate_call(&call, left);
        uint64_t cap = estimate.cap ? estimate.cap : call.bounds.cap;
        struct token_counts used = {call.bounds.input -
                                        random_below(&seed, 2) * random_below(&seed, call.bounds.input),
                                    random_below(&seed, 50000), random_below(&seed, 50000),
                                    random_below(&seed, 50000), cap * call.bounds.copies};
        struct spend cost = {used.input + used.output, price_cost(&call.price, &used, slice_of(call.tiers))};
        fitted += estimate.fits;
        cr_assert(!estimate.fits || (spend_fits(cost, estimate.amount) && spend_fits(estimate.amount, left)));
        cr_assert(!call.bounds.copies || (cap && (!call.bounds.cap || cap <= call.bounds.cap)));
    }
    cr_assert(fitted > 5000 && fitted < 19000);
}
