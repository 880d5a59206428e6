/* What a name, or a word's letters, tell of whether a value is a credential. */
#pragma once

#include "base/slice.h"

#define CREDENTIAL_STAND_IN "credproxy-placeholder"

enum name_kind {
    NAME_SILENT,
    NAME_OF_NO_SECRET, /* it ends with a word such as id, model or hash */
    NAME_VAGUE,        /* such as key or auth */
    NAME_OF_TOKEN,
    NAME_OF_PASSWORD,
};

/* The name may be in snake, kebab or camel case. */
enum name_kind name_judge(struct slice name);
/* Whether a setting, header or variable of this name and value is a credential as a whole. */
bool credential_is_named(struct slice name, struct slice value);

/* `words` has spaces between them. Letter case does not count. */
bool word_is_among(struct slice word, const char *words);
bool word_has_digit(struct slice word);
bool word_has_capital(struct slice word);
bool word_looks_random(struct slice word);
/* A variable, a pattern or a path says where a credential is, and is none itself. */
bool word_is_reference(struct slice word);

static inline bool word_has_byte(char byte) {
    return ascii_is_alphanumeric(byte) || byte == '_' || byte == '-';
}
