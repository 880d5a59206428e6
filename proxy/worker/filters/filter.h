/* The filters that a reply's body passes through on its way to the client.
 *
 * A filter is one file. It has an opener, which looks at the reply's head and joins the chain if it has work
 * to do, and a `struct filter_type`. chain.c lists the openers in order. */
#pragma once

#include "conf/model/body_rules.h"
#include "proxy/common/http/message.h"
#include "proxy/worker/filters/encoding.h"
#include "proxy/worker/io/budget.h"
#include "proxy/worker/mask/mask.h"

struct filter_chain;

/* The first member of a filter's own struct. */
struct filter {
    const struct filter_type *type;
    struct filter_chain *chain;
    struct filter *next;
};

/* Only `write` is required. */
struct filter_type {
    /* Returns how much it took. By taking less than all, the first filter lets a slow client hold up the
     * origin. Later filters are called until they have taken all, so one that makes much from little must be
     * first. `ends_message` means that the client may be waiting for just these bytes, so none may be held
     * back. */
    size_t (*write)(struct filter *filter, struct slice data, bool ends_message);
    /* The body has ended. Returns why it is incomplete, or NULL. Every filter is asked before any of them
     * finishes, so a body that was cut releases nothing that was held back. */
    const char *(*check_end)(const struct filter *filter);
    void (*finish)(struct filter *filter); /* passes on what it holds */
    /* Called for each field of the head and of the trailers. It may change the value, and false drops it. */
    bool (*keep_field)(const struct filter *filter, struct field *field);
    void (*free)(struct filter *filter);
};

/* The exchange sets these before it opens the chain. A reload may change them afterwards. */
struct filter_options {
    bool is_guarded; /* the reply may hold a secret, tools or usage, so all of it must be readable */
    struct encoding_clues clues;
    const struct body_rules *listed_tools; /* an MCP rule, if the reply may list tools */
    const char *masked_fields;             /* as in `struct auth`; or NULL */
    struct byte_range *range; /* if it is guarded and the request names one; the chain frees it */
    bool refuses_unasked_part;
    struct reading *reading; /* if it answers a call to a model; else NULL */
    bool hides_usage;        /* only the proxy asked for the event that has it */
    void (*on_message_part)(struct filter_chain *chain, bool is_last); /* of a model's WebSocket, once read */
};

struct filter_chain {
    struct filter_options options;
    struct masker masker;
    struct share *share; /* which pays for what the filters hold */
    void (*output)(struct filter_chain *chain, struct slice data);

    /* For the filters. */
    struct filter *first;
    struct filter mask;  /* every reply has this one, so it needs no allocation */
    bool rewrites_body;  /* a filter so far needs the body from its start, and may change its length */
    const char *problem; /* after this is set, no more bytes pass */
};

/* It may change the head. Returns a static description of why the reply cannot be passed on, or NULL. */
typedef const char *filter_opener(struct filter_chain *chain, struct message *head);

/* Appends a filter to the chain. */
void filter_join(struct filter_chain *chain, struct filter *filter, const struct filter_type *type);
/* The same for a new, zeroed struct of this size. */
void *filter_new(struct filter_chain *chain, const struct filter_type *type, size_t size);
void filter_free(struct filter *filter); /* the `free` of a filter that owns nothing else */

/* Gives all of the data to the next filter, or after the last one to the chain's output. */
void filter_pass(struct filter *filter, struct slice data, bool ends_message);
mask_sink filter_pass_piece; /* the same, as a callback whose context is the filter */
void filter_fail(struct filter *filter, const char *problem); /* static text; NULL does nothing */
