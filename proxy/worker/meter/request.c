#include "proxy/worker/meter/request.h"

#include "base/memory.h"
#include "proxy/worker/meter/request_places.h"

#include <fnmatch.h>
#include <sys/param.h>

/* No token is shorter than a byte, and the JSON around a message is longer than the server's marks. So the
 * body's size bounds the input, once these tokens that the server adds are counted in. */
enum {
    FRAME_TOKENS = 32,
    TOOL_PROMPT_TOKENS = 1000,   /* Anthropic's instructions on the use of tools */
    BUILT_IN_TOOL_TOKENS = 2000, /* the description of a tool that the request only names */
};

enum {
    NESTING_LIMIT = 512,
    LEAST_CAP = 16,
    LEAST_THINKING_CAP = 1025,
    USUAL_CHAT_CAP = 8192, /* many compatible servers refuse more */
    USUAL_CONVERSE_CAP = 4096,
    USUAL_CAP = 32768,
};

struct survey {
    struct call_request *request;
    const struct model_endpoint *endpoint;
    struct error *error;
    bool is_seen[SINGLE_ROLE_COUNT];
    bool is_create;
    bool has_text_media; /* so not all that lies where images do is an image */
    uint64_t image_bytes;
    struct {
        bool has_id;
        bool has_content;
    } item;
};

static struct slice last_key(struct slice path) {
    const char *dot = memrchr(path.data, '.', path.length);
    return dot ? slice_skip(path, (size_t)(dot - path.data) + 1) : path;
}

static bool is_snake_case_of(struct slice key, struct slice camel) {
    for (size_t i = 0; i < camel.length; i++) {
        char lower = ascii_lower(camel.data[i]);
        if ((lower != camel.data[i] && !slice_take_prefix(&key, SLICE("_"))) ||
            !slice_take_prefix(&key, (struct slice){&lower, 1}))
            return false;
    }
    return !key.length;
}

static bool refuse(const struct survey *survey, const struct found *found, const char *problem) {
    return fail(survey->error, "`%.*s` %s", SLICE_ARGS(last_key(found->place->path)), problem);
}

/* Servers differ on which of two members they take, and on whether they take one in another spelling. */
static bool check_single(struct survey *survey, const struct found *found) {
    struct slice usual = last_key(found->place->path);
    bool is_usual = slice_equals(found->key, usual) ||
                    (survey->endpoint->api == API_GEMINI && is_snake_case_of(found->key, usual));
    bool was_seen = survey->is_seen[found->place->role];
    survey->is_seen[found->place->role] = true;
    return (is_usual && !was_seen) || refuse(survey, found, "is repeated, or is not in its usual spelling");
}

/* Null and a negative number read as 0. */
static bool read_count(const struct survey *survey, const struct found *found, uint64_t *count) {
    struct slice digits = found->token.text;
    bool is_negative = slice_take_prefix(&digits, SLICE("-"));
    *count = 0;
    if (found->token.kind != JSON_TOKEN_NULL &&
        (found->token.kind != JSON_TOKEN_NUMBER || !slice_to_number(digits, UINT64_MAX, count)))
        return refuse(survey, found, "is not a whole number");
    *count = is_negative ? 0 : MIN(*count, TOKEN_COUNT_MOST);
    return true;
}

static bool take_member(struct survey *survey, const struct found *found) {
    unsigned role = found->place->role;
    enum json_token_kind kind = found->token.kind;
    struct member *member = &survey->request->members[role];
    *member = (struct member){found->token.start, found->token.end, kind};
    if (role == MEMBER_CAP_PARENT || role == MEMBER_STREAM_OPTIONS)
        return kind == JSON_TOKEN_BEGIN_OBJECT || kind == JSON_TOKEN_NULL ||
               refuse(survey, found, "is not an object");
    if (role == MEMBER_INCLUDE_USAGE)
        return kind >= JSON_TOKEN_TRUE || refuse(survey, found, "is not true or false");
    return read_count(survey, found, &member->number);
}

static bool take_single(struct survey *survey, const struct found *found) {
    struct call_request *request = survey->request;
    unsigned role = found->place->role;
    enum json_token_kind kind = found->token.kind;
    if (role < MEMBER_COUNT)
        return take_member(survey, found);
    if (role == ROLE_STREAM) {
        request->is_streamed = kind == JSON_TOKEN_TRUE;
        return kind >= JSON_TOKEN_TRUE || refuse(survey, found, "is not true or false");
    }
    if (kind != JSON_TOKEN_STRING && kind != JSON_TOKEN_NULL)
        return refuse(survey, found, "is not a string");
    if (role == ROLE_MODEL && !survey->endpoint->model[0])
        return found_copy(found, request->model, sizeof request->model) ||
               refuse(survey, found, "is too long");
    if (role == ROLE_STREAM_ID)
        return found_copy(found, request->stream, sizeof request->stream) ||
               refuse(survey, found, "is too long");
    if (role == ROLE_PREVIOUS && !found_copy(found, request->previous, sizeof request->previous))
        request->bounds.traits |= CALL_HAS_REFERENCE;
    if (role >= ROLE_TIER)
        tiers_set(&request->tiers, role - ROLE_TIER, found->token.text);
    survey->is_create |= role == ROLE_MESSAGE_TYPE && found_is(found, "response.create");
    return true;
}

static bool is_among(const char *name, const char *const *patterns) {
    while (*patterns && fnmatch(*patterns, name, 0) != 0)
        patterns++;
    return *patterns != NULL;
}

static bool take_tool_type(struct survey *survey, const struct found *found) {
    static const char *const described[] = {"function", "custom", "namespace", "local", "clear_*", NULL};
    static const char *const run_by_client[] = {"bash_*",      "text_editor_*", "computer*",   "memory_*",
                                                "local_shell", "shell",         "apply_patch", NULL};
    static const char *const billed_apart[] = {"image_generation*",
                                               "code_interpreter*",
                                               "code_execution*",
                                               "file_search*",
                                               "container*",
                                               "advisor*",
                                               NULL};
    struct call_bounds *bounds = &survey->request->bounds;
    char type[PLACE_KEY_SIZE];
    found_copy(found, type, sizeof type);
    if (is_among(type, billed_apart))
        return fail(survey->error, "the tool %s is billed apart from the tokens",
                    slice_is_word(slice_of(type), "_") ? type : "that it names");
    if (is_among(type, run_by_client))
        bounds->input += BUILT_IN_TOOL_TOKENS;
    else if (!is_among(type, described))
        bounds->traits |= CALL_HAS_SERVER_TOOL;
    return true;
}

static void take_media_type(struct survey *survey, struct slice type) {
    if (slice_take_prefix(&type, SLICE("image/")))
        return;
    survey->has_text_media = true;
    if (!slice_take_prefix(&type, SLICE("text/")))
        survey->request->bounds.traits |= CALL_HAS_DOCUMENT;
}

/* Some servers take a document where an image belongs. */
static void take_image(struct survey *survey, const struct found *found) {
    struct slice text = found->token.text;
    if (found->token.kind != JSON_TOKEN_STRING)
        return;
    if (slice_take_prefix_any_case(&text, SLICE("data:")))
        take_media_type(survey, text);
    survey->request->bounds.images++;
    if (found->place->role == ROLE_IMAGE_DATA)
        survey->image_bytes += found->token.end - found->token.start;
}

/* An item of OpenAI's input that has only an id stands for one that the server has stored. */
static void take_item_part(struct survey *survey, const struct found *found) {
    unsigned role = found->place->role;
    if (found_is(found, "item_reference") ||
        (role == ROLE_ITEM && found_is_end(found) && survey->item.has_id && !survey->item.has_content))
        survey->request->bounds.traits |= CALL_HAS_REFERENCE;
    if (role == ROLE_ITEM)
        survey->item.has_id = survey->item.has_content = false;
    survey->item.has_id |= role == ROLE_ITEM_ID;
    survey->item.has_content |=
        role == ROLE_ITEM_CONTENT || (role == ROLE_ITEM_TYPE && !found_is(found, "reasoning"));
}

static bool raise_bounds(struct survey *survey, const struct found *found) {
    struct call_bounds *bounds = &survey->request->bounds;
    uint64_t count = 0;
    switch (found->place->role) {
    case ROLE_COPIES:
    case ROLE_EXTRA_OUTPUT: {
        uint64_t *bound = found->place->role == ROLE_COPIES ? &bounds->copies : &bounds->extra_output;
        bool is_read = read_count(survey, found, &count);
        *bound = MAX(*bound, count);
        return is_read;
    }
    case ROLE_REFUSED:
        return refuse(survey, found, "makes its cost unknown");
    case ROLE_TOOL_TYPE:
        return take_tool_type(survey, found);
    case ROLE_TOOLS:
        bounds->input += survey->endpoint->api >= API_MESSAGES ? TOOL_PROMPT_TOKENS : 0;
        break;
    case ROLE_REFERENCE:
        bounds->traits |= CALL_HAS_REFERENCE;
        break;
    case ROLE_SERVER_TOOL:
        bounds->traits |= CALL_HAS_SERVER_TOOL;
        break;
    case ROLE_LONG_CACHE:
        bounds->traits |= tally_is_long_lifetime(found) ? CALL_MAY_CACHE_LONG : 0;
        break;
    case ROLE_DOCUMENT:
        bounds->traits |= CALL_HAS_DOCUMENT;
        break;
    case ROLE_MEDIA_TYPE:
        take_media_type(survey, found->token.text);
        break;
    case ROLE_IMAGE:
    case ROLE_IMAGE_DATA:
        take_image(survey, found);
        break;
    default:
        take_item_part(survey, found);
    }
    return true;
}

static bool take(struct survey *survey, const struct found *found) {
    unsigned role = found->place->role;
    if (found_is_end(found) && role != ROLE_ITEM)
        return true;
    if (role < SINGLE_ROLE_COUNT)
        return check_single(survey, found) && take_single(survey, found);
    return found->token.kind == JSON_TOKEN_NULL || found->token.kind == JSON_TOKEN_FALSE ||
           raise_bounds(survey, found);
}

/* InvokeModel's body is the model's own, so Bedrock takes its tiers from the head. */
static bool take_tier_fields(struct call_request *request, const struct fields *fields, struct error *error) {
    static const char *const names[] = {[TIER_SERVICE] = "x-amzn-bedrock-service-tier",
                                        [TIER_SPEED] = "x-amzn-bedrock-performanceconfig-latency"};
    for (size_t kind = 0; kind < COUNT_OF(names); kind++)
        vector_each (field, fields) {
            if (!field_names_match(field->name, slice_of(names[kind])))
                continue;
            if (request->tiers.words[kind][0])
                return fail(error, "it names its tier twice");
            tiers_set(&request->tiers, kind, field->value);
        }
    return true;
}

/* To Anthropic a cap of 0 means no output, and only fills the cache. To other servers it may mean no cap. */
static bool has_no_output(const struct call_request *request, const struct model_endpoint *endpoint) {
    const struct member *cap = &request->members[MEMBER_CAP];
    return endpoint->kind == ENDPOINT_EMBEDDING ||
           (endpoint->vendor && (endpoint->api == API_MESSAGES || endpoint->api == API_INVOKE) &&
            cap->end == cap->start + 1 && !cap->number);
}

static void conclude(const struct survey *survey, size_t body_size) {
    struct call_request *request = survey->request;
    struct call_bounds *bounds = &request->bounds;
    const struct model_endpoint *endpoint = survey->endpoint;
    bounds->input += body_size - (survey->has_text_media ? 0 : survey->image_bytes) + FRAME_TOKENS;
    bounds->copies = has_no_output(request, endpoint) ? 0 : MAX(bounds->copies, 1);
    for (size_t i = MEMBER_CAP; i <= MEMBER_LAST_CAP; i++)
        bounds->cap = MAX(bounds->cap, request->members[i].number);
    bounds->usual_cap = endpoint->api == API_CHAT       ? USUAL_CHAT_CAP
                        : endpoint->api == API_CONVERSE ? USUAL_CONVERSE_CAP
                                                        : USUAL_CAP;
    bounds->least_cap = request->members[MEMBER_THINKING].number ? LEAST_THINKING_CAP : LEAST_CAP;
    bounds->traits |= endpoint->kind == ENDPOINT_UNCAPPED || endpoint->refuses_cap ? CALL_TAKES_NO_CAP : 0;
}

bool call_request_read(struct call_request *request, const struct model_endpoint *endpoint,
                       const struct fields *fields, struct slice body, struct error *error) {
    struct survey survey = {request, endpoint, error};
    struct places places = {&request_places[endpoint->api],
                            {.depth_limit = NESTING_LIMIT, .leniency = JSON_LONE_SURROGATES}};
    struct slice rest = body;
    bool is_sound = true;
    memcpy(request->model, endpoint->model, sizeof request->model);
    for (struct found found; is_sound && places_next(&places, &rest, true, &found);)
        is_sound = take(&survey, &found);
    const char *problem = places.reader.problem;
    places_restart(&places);
    if (!is_sound)
        return false;
    if (problem || slice_trim(body).data[0] != '{')
        return fail(error, "its body is not a JSON object%s%s", problem ? ": " : "", problem ? problem : "");
    if (endpoint->kind == ENDPOINT_SOCKET && !survey.is_create)
        return fail(error, "of the messages on a WebSocket, only response.create is metered");
    conclude(&survey, body.length);
    return endpoint->api != API_INVOKE || take_tier_fields(request, fields, error);
}
