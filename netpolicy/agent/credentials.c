#include "netpolicy/agent/credentials.h"

#include <unistd.h>

enum {
    SHORTEST_NAMED = 4,
    SHORTEST_KNOWN = 8,
    SHORTEST_UNDER_A_VAGUE_NAME = 12,
    SHORTEST_AFTER_A_PREFIX = 12,
    SHORTEST_RANDOM = 20,
    KNOWN_LIMIT = 256, /* each costs a pass over every file */
    NAME_LIMIT = 64,
    USER_INFO_LIMIT = 512,
};

#define ENDS_A_VALUE " \t\r\n\"'`\\&;,()<>[]{}|"

static bool is_among(struct slice word, const char *words) {
    for (struct slice rest = slice_of(words), listed; (listed = slice_take_word(&rest, " ")).length;)
        if (slice_equals_any_case(word, listed))
            return true;
    return false;
}

static bool is_upper(char byte) {
    return byte != ascii_lower(byte);
}

static bool is_lower(char byte) {
    return byte >= 'a' && byte <= 'z';
}

static bool has_digit(struct slice text) {
    for (size_t i = 0; i < text.length; i++)
        if (ascii_is_digit(text.data[i]))
            return true;
    return false;
}

static bool is_in_word(char byte) {
    return ascii_is_alphanumeric(byte) || byte == '_' || byte == '-';
}

/* Takes one word of a name in snake, kebab or camel case. */
static struct slice take_part(struct slice *name) {
    while (name->length && !ascii_is_alphanumeric(name->data[0]))
        *name = slice_skip(*name, 1);
    size_t length = 0;
    while (length < name->length && ascii_is_alphanumeric(name->data[length]) &&
           !(length && is_upper(name->data[length]) && is_lower(name->data[length - 1])))
        length++;
    struct slice part = slice_first(*name, length);
    *name = slice_skip(*name, length);
    return part;
}

/* How long a value must be to count as a credential under this name; SIZE_MAX if none does. */
static size_t shortest_under(struct slice name) {
    static const char *const sure = "token secret password passwd passphrase apikey authtoken pgpassword "
                                    "accesskey authorization cookie bearer";
    struct slice last = {0};
    struct slice before = {0};
    bool has_sure_part = false;
    for (struct slice part; (part = take_part(&name)).length; before = last, last = part)
        has_sure_part |= is_among(part, sure) || (is_among(last, "api") && is_among(part, "key"));
    if (is_among(last, sure) || (before.length && is_among(last, "pass pwd pat pw")))
        return SHORTEST_NAMED;
    if (is_among(last, "key keys"))
        return is_among(before, "env public sort cache primary") ? SIZE_MAX
               : is_among(before, "api access secret private")   ? SHORTEST_NAMED
                                                                 : SHORTEST_UNDER_A_VAGUE_NAME;
    if (is_among(last, "url uri path file dir var env limit name helper ms ttl type endpoint header command "
                       "count budget store id method mode"))
        return SIZE_MAX;
    return has_sure_part || is_among(last, "auth credential credentials secrets tokens dsn sig signature jwt")
               ? SHORTEST_UNDER_A_VAGUE_NAME
               : SIZE_MAX;
}

/* A variable, a pattern or a path says where a credential is, and is none itself. */
static bool is_reference(struct slice value) {
    struct slice rest = value;
    return slice_take_prefix(&rest, SLICE("${")) || slice_take_prefix(&rest, SLICE("$(")) ||
           (slice_take_prefix(&rest, SLICE("$")) && slice_is_word(rest, "_") && is_upper(rest.data[0])) ||
           slice_take_prefix(&rest, SLICE("{env:")) || slice_take_prefix(&rest, SLICE("{file:")) ||
           slice_take_prefix(&rest, SLICE("~/")) || slice_take_prefix(&rest, SLICE("/home/")) ||
           slice_ends_with(value, SLICE(CREDENTIAL_STAND_IN)) ||
           is_among(value, "$ * true false null none required optional");
}

bool credential_is_named(struct slice name, struct slice value) {
    slice_take_prefix_any_case(&value, SLICE("Bearer "));
    return value.length >= shortest_under(name) && !is_reference(value);
}

static int class_of(char byte) {
    return ascii_is_digit(byte) ? 1 : is_lower(byte) ? 2 : is_upper(byte) ? 3 : 0;
}

/* Names keep to letters or to digits for a while, and keys do not. A capital may start a word. */
static bool looks_random(struct slice word) {
    size_t changes = 0;
    for (size_t i = 1; i < word.length; i++) {
        int previous = class_of(word.data[i - 1]);
        int next = class_of(word.data[i]);
        changes += previous && next && previous != next && !(previous == 3 && next == 2);
    }
    return changes * (has_digit(word) ? 5 : 4) >= word.length;
}

static size_t span_of(struct slice text, const char *punctuation) {
    size_t length = 0;
    while (length < text.length &&
           (is_in_word(text.data[length]) || (text.data[length] && strchr(punctuation, text.data[length]))))
        length++;
    return length;
}

static bool is_varied(struct slice text) { /* unlike the xxxx and 0000 of an example */
    size_t repeats = 0;
    for (size_t i = 1; i < text.length; i++)
        repeats += text.data[i] == text.data[i - 1];
    return repeats * 2 < text.length;
}

/* Each find_ function looks at the start of `text`, and returns the part that is a credential, if any. */
static struct slice find_by_prefix(struct slice text) {
    static const struct {
        const char *prefixes;
        const char *punctuation;
    } kinds[] = {
        {"sk- sk_live_ sk_test_ rk_live_ whsec_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ xoxb- xoxp- xoxa- xoxs- "
         "xoxc- xapp- AKIA ASIA AIza GOCSPX- pypi-AgE lin_api_ ntn_ sntrys_ sntryu_ figd_ tvly- ctx7sk- "
         "dop_v1_ shpat_ sbp_ gsk_ pplx-",
         ""},
        {"eyJ ya29. glpat- hvs.", "."},
        {"hooks.slack.com/services/ discord.com/api/webhooks/", "/"},
    };
    if (span_of(slice_first(text, SHORTEST_AFTER_A_PREFIX + 1), "./") <= SHORTEST_AFTER_A_PREFIX)
        return (struct slice){0};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        for (struct slice all = slice_of(kinds[i].prefixes), prefix;
             (prefix = slice_take_word(&all, " ")).length;) {
            struct slice rest = text;
            if (!slice_take_prefix(&rest, prefix))
                continue;
            rest = slice_first(rest, span_of(rest, kinds[i].punctuation));
            if (rest.length >= SHORTEST_AFTER_A_PREFIX && is_varied(rest))
                return i == 2 ? rest : slice_first(text, prefix.length + rest.length);
        }
    return (struct slice){0};
}

static struct slice find_private_key(struct slice text) {
    struct slice label = slice_first(text, NAME_LIMIT);
    if (!slice_take_prefix(&label, SLICE("-----BEGIN ")))
        return (struct slice){0};
    const char *kind = memmem(label.data, label.length, "PRIVATE KEY", strlen("PRIVATE KEY"));
    if (!kind)
        return (struct slice){0};
    struct slice rest = slice_skip(text, (size_t)(kind - text.data));
    size_t length = span_of(rest, " \t\r\n\\+/=:,");
    const char *end = memmem(rest.data, length, "-----END", strlen("-----END"));
    length = end ? (size_t)(end - rest.data) : length;
    return length > NAME_LIMIT ? slice_first(rest, length) : (struct slice){0};
}

static struct slice first_value(struct slice text) {
    size_t length = 0;
    while (length < text.length && length < USER_INFO_LIMIT * 16 && !strchr(ENDS_A_VALUE, text.data[length]))
        length++;
    return slice_first(text, length);
}

static struct slice find_password_in_url(struct slice after_scheme, enum credential_search search) {
    if (!slice_take_prefix(&after_scheme, SLICE("://")))
        return (struct slice){0};
    struct slice authority = slice_first(after_scheme, USER_INFO_LIMIT);
    authority = slice_first(authority, span_of(authority, "%.~!$&*+=^:@"));
    const char *end = memrchr(authority.data, '@', authority.length);
    struct slice password = slice_first(authority, end ? (size_t)(end - authority.data) : 0);
    slice_take_until(&password, ':');
    bool is_example = search == SEARCH_PROSE && is_among(password, "password pass secret token postgres");
    return is_example || is_reference(password) ? (struct slice){0} : password;
}

static struct slice skip_among(struct slice text, const char *bytes) {
    while (text.length && text.data[0] && strchr(bytes, text.data[0]))
        text = slice_skip(text, 1);
    return text;
}

/* curl's -u USER:PASSWORD. */
static struct slice find_after_user_flag(struct slice flag, struct slice rest) {
    if (!slice_equals(flag, SLICE("-u")) && !slice_equals(flag, SLICE("--user")))
        return (struct slice){0};
    struct slice password = first_value(skip_among(rest, " =\\\"'"));
    slice_take_until(&password, ':');
    uint64_t group = 0; /* as in `docker run -u 1000:1000` */
    return is_reference(password) || slice_to_number(password, UINT16_MAX, &group) ? (struct slice){0}
                                                                                   : password;
}

/* NAME=VALUE, "name": "value", --name value, or Bearer value. */
static struct slice find_after_name(struct slice name, struct slice rest, enum credential_search search) {
    bool is_scheme = slice_equals(name, SLICE("Bearer")) || slice_equals(name, SLICE("Basic"));
    bool is_variable = is_upper(name.data[name.length - 1]) && rest.length && rest.data[0] == '=';
    rest = skip_among(rest, " \\\"'");
    if (!slice_take_prefix(&rest, SLICE("=")) && !slice_take_prefix(&rest, SLICE(":")) && !is_scheme &&
        name.data[0] != '-')
        return (struct slice){0};
    if (name.length > NAME_LIMIT || (!is_scheme && shortest_under(name) == SIZE_MAX))
        return (struct slice){0};
    rest = skip_among(rest, " \\\"'");
    if (slice_take_prefix_any_case(&rest, SLICE("token ")) ||
        slice_take_prefix_any_case(&rest, SLICE("Bearer ")) ||
        slice_take_prefix_any_case(&rest, SLICE("Basic ")))
        is_scheme = true;
    struct slice value = first_value(rest);
    bool is_found = value.length >= SHORTEST_KNOWN && looks_random(value) && !is_reference(value);
    if (search == SEARCH_SETTING || (is_variable && value.length >= SHORTEST_KNOWN && has_digit(value)))
        is_found |= credential_is_named(is_scheme ? SLICE("auth") : name, value) && value.data[0] != '-';
    return is_found ? value : (struct slice){0};
}

/* A random word in a path, or after # or @, is rather a digest. */
static bool may_be_digest(struct slice text, size_t at, bool is_in_path) {
    return is_in_path || (at && strchr("#@", text.data[at - 1])) ||
           slice_ends_with(slice_first(text, at), SLICE("sha256:"));
}

static bool remove_by_shape(struct slice text, enum credential_search search, struct buffer *out) {
    size_t kept = 0;
    bool is_in_path = false;
    for (size_t at = 0; at < text.length;) {
        struct slice rest = slice_skip(text, at);
        if (!at || strchr(" \n\"'=(", text.data[at - 1]))
            is_in_path = rest.data[0] == '/' || rest.data[0] == '~';
        struct slice word = slice_first(rest, span_of(rest, ""));
        if (!word.length) {
            at++;
            continue;
        }
        struct slice found = find_by_prefix(rest);
        found = found.length ? found : find_private_key(rest);
        found = found.length ? found : find_password_in_url(slice_skip(rest, word.length), search);
        if (!found.length && search == SEARCH_SETTING)
            found = find_after_user_flag(word, slice_skip(rest, word.length));
        found = found.length ? found : find_after_name(word, slice_skip(rest, word.length), search);
        if (!found.length && search == SEARCH_SETTING && word.length >= SHORTEST_RANDOM &&
            looks_random(word) && !may_be_digest(text, at, is_in_path))
            found = word;
        at += word.length;
        if (!found.length)
            continue;
        buffer_append(out, (struct slice){text.data + kept, (size_t)(found.data - text.data) - kept});
        buffer_append(out, SLICE(CREDENTIAL_STAND_IN));
        at = kept = (size_t)(found.data - text.data) + found.length;
    }
    buffer_append(out, slice_skip(text, kept));
    return kept > 0;
}

bool credentials_remove(const struct credentials *credentials, struct slice text,
                        enum credential_search search, struct buffer *out) {
    AUTO_BUFFER struct buffer cleaned = {0};
    bool has_found = false;
    vector_each (known, &credentials->known) {
        struct buffer next = {0};
        if (!buffer_append_replacing(&next, text, slice_of(*known), SLICE(CREDENTIAL_STAND_IN)))
            continue;
        buffer_free(&cleaned);
        cleaned = next;
        text = buffer_slice(&cleaned);
        has_found = true;
    }
    if (search != SEARCH_BINARY)
        return remove_by_shape(text, search, out) || has_found;
    buffer_append(out, text);
    return has_found;
}

bool credentials_are_in(const struct credentials *credentials, struct slice text,
                        enum credential_search search) {
    AUTO_BUFFER struct buffer unwanted = {0};
    return credentials_remove(credentials, text, search, &unwanted);
}

/* A password that is a plain word is not looked for, since it would be found in every text. */
void credentials_learn(struct credentials *credentials, const char *value) {
    struct slice text = slice_trim(slice_of(value));
    slice_take_prefix_any_case(&text, SLICE("Bearer "));
    if (credentials->known.count < KNOWN_LIMIT && text.length >= SHORTEST_KNOWN &&
        (text.length >= SHORTEST_RANDOM || has_digit(text)))
        vector_push(credentials->arena, &credentials->known,
                    arena_copy(credentials->arena, text.data, text.length));
}

struct credentials credentials_begin(struct arena *arena) {
    struct credentials credentials = {.arena = arena};
    for (char **assignment = environ; *assignment; assignment++) {
        struct slice value = slice_of(*assignment);
        struct slice name = slice_take_until(&value, '=');
        if (credential_is_named(name, value) && !(value.data[0] == '/' && access(value.data, F_OK) == 0))
            credentials_learn(&credentials, value.data);
    }
    return credentials;
}
