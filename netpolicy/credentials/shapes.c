#include "netpolicy/credentials/shapes.h"

#include "base/memory.h"
#include "netpolicy/credentials/words.h"

enum {
    SHORTEST_PASSWORD = 8,
    SHORTEST_AFTER_A_PREFIX = 12,
    SHORTEST_RANDOM = 20,
    GLANCE = 64, /* how much of a value decides, and how far back on its line a name counts */
    USER_INFO_LIMIT = 256,
};

#define NOTHING ((struct slice){0})

/* A word of the text, and what is around it. */
struct spot {
    struct slice word;
    struct slice from_word;
    struct slice after;
    struct slice before; /* up to GLANCE bytes */
    enum credential_search search;
};

static bool is_one_of(char byte, const char *bytes) {
    while (*bytes && *bytes != byte)
        bytes++;
    return *bytes;
}

static struct slice span_of(struct slice text, const char *punctuation) {
    size_t length = 0;
    while (length < text.length &&
           (word_has_byte(text.data[length]) || is_one_of(text.data[length], punctuation)))
        length++;
    return slice_first(text, length);
}

static struct slice skip_among(struct slice text, const char *bytes) {
    for (size_t i = 0; i < GLANCE && text.length && is_one_of(text.data[0], bytes); i++)
        text = slice_skip(text, 1);
    return text;
}

static struct slice value_at(struct slice text) {
    return span_of(text, "!#$%*+./:=?@^~");
}

static bool mentions(struct slice text, const char *words) {
    for (struct slice rest = slice_of(words), word; (word = slice_take_word(&rest, " ")).length;)
        for (size_t at = 0; at + word.length <= text.length; at++)
            if (slice_equals_any_case((struct slice){text.data + at, word.length}, word))
                return true;
    return false;
}

static struct slice line_before(const struct spot *spot) {
    const char *end = spot->before.length ? memrchr(spot->before.data, '\n', spot->before.length) : NULL;
    return slice_skip(spot->before, end ? (size_t)(end + 1 - spot->before.data) : 0);
}

static bool is_example(const struct spot *spot, struct slice value) {
    return word_is_reference(value) ||
           (spot->search != SEARCH_SETTING &&
            (word_is_among(value, "pass postgres") || value.data[0] == '$' ||
             mentions(value, "your example xxx ... *** here changeme password secret token")));
}

static bool is_varied(struct slice text) { /* unlike the xxxx and 0000 of an example */
    size_t repeats = 0;
    for (size_t i = 1; i < text.length; i++)
        repeats += text.data[i] == text.data[i - 1];
    return repeats * 2 < text.length;
}

static struct slice find_by_prefix(const struct spot *spot) {
    static const struct {
        const char *prefixes;
        const char *punctuation;
        bool is_common; /* names start so too */
    } kinds[] = {
        {"sk_live_ sk_test_ rk_live_ whsec_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ xoxb- xoxp- xoxa- xoxs- "
         "xoxc- xapp- "
         "AKIA AIza GOCSPX- pypi-AgE lin_api_ ntn_ sntrys_ sntryu_ figd_ tvly- ctx7sk- dop_v1_ shpat_ sbp_ "
         "gsk_ "
         "pplx- sk-ant- sk-proj- sk-test- ATATT",
         "="},
        {"eyJ ya29. glpat- hvs.", "."},
        {"sk- hf_ npm_ ASIA", "", true},
    };
    if ((spot->word.length <= SHORTEST_AFTER_A_PREFIX &&
         !(spot->after.length && spot->after.data[0] == '.')) ||
        span_of(slice_first(spot->from_word, SHORTEST_AFTER_A_PREFIX + 1), ".").length <=
            SHORTEST_AFTER_A_PREFIX)
        return NOTHING;
    char start[] = {spot->from_word.data[0], spot->from_word.data[1], spot->from_word.data[2], 0};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        for (struct slice all = slice_of(strstr(kinds[i].prefixes, start) ? kinds[i].prefixes : ""), prefix;
             (prefix = slice_take_word(&all, " ")).length;) {
            struct slice rest = spot->from_word;
            if (!slice_take_prefix(&rest, prefix))
                continue;
            rest = span_of(slice_first(rest, GLANCE), kinds[i].punctuation);
            if (rest.length >= SHORTEST_AFTER_A_PREFIX &&
                (kinds[i].is_common ? word_looks_random : is_varied)(rest))
                return span_of(spot->from_word, kinds[i].punctuation);
        }
    return NOTHING;
}

static struct slice find_private_key(const struct spot *spot) {
    struct slice label = slice_first(spot->from_word, GLANCE);
    const char *kind = slice_take_prefix(&label, SLICE("-----BEGIN "))
                           ? memmem(label.data, label.length, "PRIVATE KEY", strlen("PRIVATE KEY"))
                           : NULL;
    if (!kind)
        return NOTHING;
    struct slice key = slice_skip(spot->from_word, (size_t)(kind - spot->from_word.data));
    struct slice rest = key;
    while (rest.length && (word_has_byte(rest.data[0]) || is_one_of(rest.data[0], " \t\r\n\\+/=:,")) &&
           !slice_equals(slice_first(rest, strlen("-----END")), SLICE("-----END")))
        rest = slice_skip(rest, 1);
    return key.length - rest.length > GLANCE ? slice_first(key, key.length - rest.length) : NOTHING;
}

/* SCHEME://USER:PASSWORD@, SCHEME://TOKEN@, or Go's USER:PASSWORD@tcp(. */
static struct slice find_in_url(const struct spot *spot) {
    struct slice rest = spot->after;
    bool has_scheme = slice_take_prefix(&rest, SLICE("://"));
    if (!has_scheme && !slice_take_prefix(&rest, SLICE(":")))
        return NOTHING;
    rest = value_at(slice_first(rest, has_scheme ? USER_INFO_LIMIT : GLANCE));
    const char *end = rest.length ? memrchr(rest.data, '@', rest.length) : NULL;
    if (!end || !(has_scheme || slice_ends_with(rest, SLICE("@tcp"))))
        return NOTHING;
    struct slice password = slice_first(rest, (size_t)(end - rest.data));
    struct slice user = has_scheme ? slice_take_until(&password, ':') : NOTHING;
    struct slice path = password;
    uint64_t port = 0;
    if (slice_has(user, '/') ||
        (slice_has(password, '/') && slice_to_number(slice_take_until(&path, '/'), UINT16_MAX, &port)))
        return NOTHING;
    if (!password.length)
        return word_looks_random(user) ? user : NOTHING;
    return is_example(spot, password) ? NOTHING : password;
}

/* curl's -u USER:PASSWORD, mysql's -pPASSWORD and sshpass's -p PASSWORD. */
static struct slice find_after_short_flag(const struct spot *spot) {
    struct slice rest = spot->from_word;
    if (rest.data[0] != '-')
        return NOTHING;
    bool has_user = word_is_among(spot->word, "-u --user");
    if (has_user ? !mentions(line_before(spot), "curl")
                 : !slice_take_prefix(&rest, SLICE("-p")) ||
                       !mentions(line_before(spot),
                                 rest.length && rest.data[0] == ' ' ? "sshpass" : "mysql mariadb"))
        return NOTHING;
    struct slice password =
        value_at(slice_first(skip_among(has_user ? spot->after : rest, " =\\\"'"), USER_INFO_LIMIT));
    if (has_user)
        slice_take_until(&password, ':');
    return password.length && !is_example(spot, password) ? password : NOTHING;
}

/* In code, most that follows a telling name is another name, so there a value must be written as a literal.
 */
static bool is_literal(const struct spot *spot, enum name_kind kind, struct slice value, const char *end) {
    bool is_variable =
        spot->after.data[0] == '=' && word_has_capital(slice_skip(spot->word, spot->word.length - 1));
    const char *next = value.data + value.length;
    bool is_quoted = is_one_of(value.data[-1], "\"'`") && next < end && is_one_of(*next, "\"'`\\");
    if (kind < NAME_OF_TOKEN || value.length < SHORTEST_PASSWORD || (next < end && is_one_of(*next, "([")))
        return false;
    bool has_variety = word_has_digit(value) || !slice_is_word(value, "-_./:");
    return kind == NAME_OF_PASSWORD
               ? is_variable || (is_quoted && has_variety)
               : (is_variable || is_quoted) && word_has_digit(value) && !slice_has(value, '/');
}

/* NAME=VALUE, "name": "value", --name value, or Bearer value. */
static struct slice find_after_name(const struct spot *spot) {
    bool is_scheme = slice_equals(spot->word, SLICE("Bearer")) || slice_equals(spot->word, SLICE("Basic"));
    struct slice rest = skip_among(spot->after, " \\\"'");
    bool is_flag = spot->word.data[0] == '-' && rest.length < spot->after.length;
    bool is_label = rest.length > 1 && rest.data[0] == ':' && is_one_of(rest.data[1], " \\\"'");
    if (!is_label && !(rest.length && rest.data[0] == '=') && !is_flag && !is_scheme)
        return NOTHING;
    enum name_kind kind = is_scheme ? NAME_VAGUE : name_judge(spot->word);
    rest = skip_among(rest, " =:\\\"'`");
    if (slice_take_prefix_any_case(&rest, SLICE("token ")) ||
        slice_take_prefix_any_case(&rest, SLICE("Bearer ")))
        kind = kind >= NAME_VAGUE ? NAME_OF_TOKEN : kind;
    struct slice value = kind >= NAME_VAGUE ? value_at(slice_first(rest, GLANCE)) : NOTHING;
    if (!value.length || value.data[0] == '-' || is_example(spot, value) || word_is_among(value, "Basic"))
        return NOTHING;
    bool is_found = spot->search == SEARCH_SETTING
                        ? credential_is_named(is_scheme ? SLICE("auth") : spot->word, value)
                        : is_literal(spot, kind, value, rest.data + rest.length);
    return is_found ? value_at(rest) : NOTHING;
}

static bool is_in_path(struct slice before) {
    size_t start = before.length;
    while (start && !is_one_of(before.data[start - 1], " \n\"'=("))
        start--;
    return start < before.length && is_one_of(before.data[start], "/~");
}

/* A long run of base64 has every short word in it by chance. */
static bool tells_of_credential(struct slice line) {
    return !(line.length == GLANCE && slice_is_word(line, "+/")) &&
           (mentions(line, "authoriz") ||
            (mentions(line, "key token secret passw auth bearer basic credential hook telegram") &&
             !mentions(line, "author commit /blob/")));
}

/* In a file's path, or after # or @, a random word is rather a digest. In code, one with no digit is a name.
 */
static struct slice find_random_word(const struct spot *spot) {
    if (spot->word.length < SHORTEST_RANDOM || !word_looks_random(spot->word))
        return NOTHING;
    struct slice line = line_before(spot);
    if ((spot->after.length && is_one_of(spot->after.data[0], "([")) ||
        (line.length && is_one_of(line.data[line.length - 1], "#@")) || is_in_path(line) ||
        slice_ends_with(line, SLICE("sha256:")))
        return NOTHING;
    if (spot->search == SEARCH_SETTING)
        return span_of(spot->from_word, "+=");
    return word_has_digit(spot->word) && tells_of_credential(line) ? span_of(spot->from_word, "+/=")
                                                                   : NOTHING;
}

struct slice shapes_find(struct slice text, size_t before, enum credential_search search) {
    static struct slice (*const finders[])(const struct spot *) = {find_by_prefix,  find_private_key,
                                                                   find_in_url,     find_after_short_flag,
                                                                   find_after_name, find_random_word};
    struct slice whole = slice_trim(text); /* a file that is nothing but a key */
    if (!before && search == SEARCH_FILE && whole.length >= SHORTEST_RANDOM && slice_is_word(whole, "-_+=") &&
        word_looks_random(whole))
        return whole;
    for (size_t at = 0; at < text.length;) {
        struct spot spot = {.from_word = slice_skip(text, at), .search = search};
        spot.word = span_of(spot.from_word, "");
        spot.after = slice_skip(spot.from_word, spot.word.length);
        size_t reach = at + before < GLANCE ? at + before : GLANCE;
        spot.before = (struct slice){text.data + at - reach, reach};
        for (size_t i = 0; spot.word.length && i < COUNT_OF(finders); i++) {
            struct slice found = finders[i](&spot);
            if (found.length)
                return found;
        }
        at += spot.word.length ? spot.word.length : 1;
    }
    return NOTHING;
}
