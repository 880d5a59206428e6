/* Readers of the plain values that many keys take. The comment beside a reader gives the type of its slot. */
#pragma once

#include "conf/loading/loader.h"

extern const struct shape text_shape;
extern const struct shape texts_shape;
extern const struct shape named_texts_shape;

/* Rejects the node unless it is a single value that is not empty. */
bool expect_text(struct loader *loader, const struct node *node);
/* Finds the node's word, in any letter case, among `choices`, which ends with NULL. */
bool read_choice(struct loader *loader, const struct node *node, const char *const *choices, size_t *index);
bool read_either(struct loader *loader, const struct node *node, const char *const *choices, bool *is_second);
/* Reads a program and its arguments, and ends them with NULL. It is to run in `folder`, the policy's. */
bool read_command_words(struct loader *loader, const struct node *node, string_vector *words,
                        const char **folder);
/* Reads a number from 1 to `most`. */
bool read_bounded(struct loader *loader, const struct node *node, unsigned most, unsigned *number);

value_reader keep_node;        /* const struct node *, which the caller reads later */
value_reader read_text;        /* const char *, not empty */
value_reader read_path;        /* const char *, made absolute */
value_reader read_boolean;     /* bool */
value_reader read_duration;    /* uint64_t milliseconds, above 0 */
value_reader read_variables;   /* string_vector of variable names */
value_reader read_texts;       /* string_vector */
value_reader read_environment; /* string_vector of NAME=VALUE */
value_reader read_url;         /* const char * */
value_reader read_endpoint;    /* struct endpoint */
value_reader read_ranges;      /* range_vector */
value_reader read_rate;        /* struct quota */

bool period_parse(struct slice text, uint64_t *milliseconds); /* "hour", "h" or "90m"; never 0 */
