#include "proxy/worker/meter/endpoints.h"

#include "base/memory.h"

#include <fnmatch.h>

enum {
    PATH_SIZE = 512
};

#define NO_BATCHES "a batch is billed later, where the proxy cannot see it"

/* Every vendor and gateway serves OpenAI's paths, and many serve Anthropic's, so those have METER_UNSET. */
static const struct known_path {
    const char *pattern;
    enum endpoint_kind kind;
    enum model_api api;
    enum meter meter;
    bool refuses_cap;
    const char *doubt;
} known_paths[] = {
    {"/backend-api/codex/responses", ENDPOINT_CALL, API_RESPONSES, .refuses_cap = true}, /* ChatGPT's */
    {"*/chat/completions", ENDPOINT_CALL, API_CHAT},
    {"*/responses", ENDPOINT_CALL, API_RESPONSES},
    {"*/v1/messages", ENDPOINT_CALL, API_MESSAGES},
    {"*/embeddings", ENDPOINT_EMBEDDING, API_CHAT},
    {"*/responses/compact", ENDPOINT_UNCAPPED, API_RESPONSES},
    {"*/completions", ENDPOINT_CALL, API_CHAT,
     .doubt = "of the completions, only /chat/completions is metered"},
    {"*/models/*:generateContent", ENDPOINT_CALL, API_GEMINI, METER_GEMINI},
    {"*/models/*:streamGenerateContent", ENDPOINT_CALL, API_GEMINI, METER_GEMINI},
    {"*/models/*:embedContent", ENDPOINT_EMBEDDING, API_GEMINI, METER_GEMINI},
    {"*/models/*:batchEmbedContents", ENDPOINT_EMBEDDING, API_GEMINI, METER_GEMINI},
    {"*/model/*/converse", ENDPOINT_CALL, API_CONVERSE, METER_BEDROCK},
    {"*/model/*/converse-stream", ENDPOINT_CALL, API_CONVERSE, METER_BEDROCK},
    {"*/model/*/invoke", ENDPOINT_CALL, API_INVOKE, METER_BEDROCK},
    {"*/model/*/invoke-with-response-stream", ENDPOINT_CALL, API_INVOKE, METER_BEDROCK},
    {"*/v1/messages/count_tokens", ENDPOINT_FREE},
    {"*/responses/input_tokens", ENDPOINT_FREE},
    {"*/v1/moderations", ENDPOINT_FREE},
    {"*/v1/files", ENDPOINT_FREE},
    {"*/models/*:countTokens", ENDPOINT_FREE, .meter = METER_GEMINI},
    {"/upload/v1beta/files", ENDPOINT_FREE, .meter = METER_GEMINI},
    {"*/model/*/count-tokens", ENDPOINT_FREE, .meter = METER_BEDROCK},
    {"*/batches", .doubt = NO_BATCHES},
    {"*:batchGenerateContent", .doubt = NO_BATCHES},
    {"/model-invocation-job", .doubt = NO_BATCHES},
};

/* Servers differ on where a path with any other character leads. */
static bool decode_plain_path(struct slice path, char plain[PATH_SIZE]) {
    if (!slice_is_word(path, "/-_.:@%") || !slice_to_string(path, plain, PATH_SIZE))
        return false;
    size_t length = percent_decode(plain, path.length);
    plain[length] = 0;
    return slice_is_word((struct slice){plain, length}, "/-_.:@") && !strstr(plain, "//") &&
           !strstr(plain, "..");
}

static const struct known_path *find_path(enum meter meter, const char *path) {
    for (const struct known_path *known = known_paths; known < known_paths + COUNT_OF(known_paths); known++)
        if ((!known->meter || known->meter == meter) && fnmatch(known->pattern, path, 0) == 0)
            return known;
    return NULL;
}

static struct slice between(const char *path, const char *before, char last_mark) {
    const char *start = strstr(path, before);
    const char *end = strrchr(path, last_mark);
    return start && end >= (start += strlen(before)) ? (struct slice){start, (size_t)(end - start)}
                                                     : SLICE("");
}

static struct slice model_in_path(enum model_api api, const char *path) {
    if (api == API_GEMINI)
        return between(path, "/models/", ':');
    if (api == API_CONVERSE || api == API_INVOKE)
        return between(path, "/model/", '/');
    struct slice deployment = between(path, "/deployments/", '/'); /* Azure's */
    return slice_take_until(&deployment, '/');
}

static bool only_reads(const struct message *request, struct slice query) {
    for (struct query_item item; query_next(&query, &item);)
        if (query_item_is(&item, SLICE("_method")) || query_item_is(&item, SLICE("$httpMethod")))
            return false;
    struct slice method = request->method;
    return (!request->has_body || (request->has_length && !request->length)) && !request->upgrade &&
           (slice_equals(method, SLICE("GET")) || slice_equals(method, SLICE("HEAD")) ||
            slice_equals(method, SLICE("DELETE")) || slice_equals(method, SLICE("OPTIONS"))) &&
           !fields_find(&request->fields, FIELD_METHOD_OVERRIDE, NULL);
}

/* Google's servers take any member of the body from the query too, and can leave counts out of the reply. */
static const char *find_doubt_in_head(const struct message *request, struct slice query) {
    const struct fields *fields = &request->fields;
    for (struct query_item item; query_next(&query, &item);)
        if (item.name.length && !slice_equals(item.name, SLICE("alt")) &&
            !slice_equals(item.name, SLICE("key")) && !slice_equals(item.name, SLICE("beta")) &&
            !slice_equals(item.name, SLICE("api-version")))
            return "its query has more than alt, key, beta and api-version";
    for (const struct field *field = NULL; (field = fields_find(fields, FIELD_CONTENT_ENCODING, field));)
        if (!slice_equals_any_case(field->value, SLICE("identity")))
            return "it has a Content-Encoding";
    return fields_find_named(fields, SLICE("x-goog-fieldmask"), NULL) ? "it has a field mask" : NULL;
}

static void judge_invoked_model(struct model_endpoint *endpoint) {
    if (strstr(endpoint->model, "embed"))
        endpoint->kind = ENDPOINT_EMBEDDING;
    else if (!strstr(endpoint->model, "anthropic."))
        endpoint->doubt = "InvokeModel can be capped only for Anthropic's models; use Converse";
}

struct model_endpoint endpoint_find(enum meter meter, const struct message *request, const struct url *url) {
    char path[PATH_SIZE];
    if (only_reads(request, url->query))
        return (struct model_endpoint){ENDPOINT_FREE};
    const struct known_path *known = decode_plain_path(url->path, path) ? find_path(meter, path) : NULL;
    if (request->upgrade && (!known || known->kind != ENDPOINT_CALL || known->api != API_RESPONSES))
        return (struct model_endpoint){.doubt =
                                           "of the WebSockets, only that of the Responses API is metered"};
    if (!known)
        return (struct model_endpoint){.doubt = "the proxy does not know how this path is billed"};

    struct model_endpoint endpoint = {.kind = request->upgrade ? ENDPOINT_SOCKET : known->kind,
                                      .api = known->api,
                                      .refuses_cap = known->refuses_cap,
                                      .vendor = meter_for(METER_UNSET, &url->origin.host),
                                      .doubt = known->doubt || known->kind == ENDPOINT_FREE
                                                   ? known->doubt
                                                   : find_doubt_in_head(request, url->query)};
    if (!slice_to_string(model_in_path(known->api, path), endpoint.model, sizeof endpoint.model))
        endpoint.doubt = "the model's name is too long";
    else if (known->api == API_INVOKE)
        judge_invoked_model(&endpoint);
    return endpoint;
}

/* Only letters and digits count, since servers pass over slashes, dots and more in ways of their own. */
bool endpoint_looks_billed(const struct message *request, const struct url *url) {
    static const char *const patterns[] = {
        "*chatcompletions*",     "*v1completions*",   "*v1responses*",       "*v1embeddings*",
        "*v1messages*",          "*openairesponses*", "*openaideployments*", "*models*generatecontent*",
        "*models*embedcontent*", "model*converse*",   "model*invoke*"};
    if (only_reads(request, url->query))
        return false;
    AUTO_FREE char *path = memory_format("%.*s", SLICE_ARGS(url->path));
    size_t length = 0;
    for (size_t i = 0, end = percent_decode(path, url->path.length); i < end; i++)
        if (ascii_is_alphanumeric(path[i]))
            path[length++] = ascii_lower(path[i]);
    path[length] = 0;
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], path, 0) == 0)
            return true;
    return false;
}
