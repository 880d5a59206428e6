/* The forms in which secrets may come back, and the search for them. Its cost does not grow with their
 * number. */
#pragma once

#include "base/slice.h"

#include <stddef.h>

#define MASK_TOKEN_PUNCTUATION "-._~+/=%\\:"

/* Counted references. */
struct mask_forms *mask_forms_new(void);
struct mask_forms *mask_forms_hold(struct mask_forms *forms);
void mask_forms_release(struct mask_forms *forms);

/* Only before the first search. It is copied, and has no line end. */
void mask_forms_add(struct mask_forms *forms, struct slice form);

size_t mask_forms_longest(const struct mask_forms *forms);
bool mask_forms_are_tokens(const struct mask_forms *forms); /* of letters, digits and the punctuation above */

/* Reports every place where the text has a form, in no particular order. */
void mask_forms_search(struct mask_forms *forms, struct slice text,
                       void (*found)(void *context, size_t start, size_t length), void *context);
