/* One rule of a policy, and how two rules compare. */
#pragma once

#include "base/address.h"
#include "conf/model/body_rules.h"
#include "conf/model/layer.h"
#include "conf/model/secret.h"

enum {
    RULE_SEGMENT_LIMIT = 64, /* segments in a rule's path */
    METHOD_LIMIT = 32,       /* bytes in a method */
    RULE_SECRET_LIMIT = 2 * PART_COUNT,
};

enum rule_effect {
    RULE_ALLOW,
    RULE_DENY,
    RULE_WITHHOLD, /* a preset's refusal, which a policy lifts with an allow rule for that path */
    RULE_QUIET,    /* known telemetry: refused with no question, unless an allow rule is as specific */
};

enum asking {
    ASK_NEVER,
    ASK_EACH,     /* `ask: true` */
    ASK_UNLISTED, /* the rule that takes, under --ask, what no other allows */
};

typedef VECTOR(struct range) range_vector;

struct rule {
    const char *url;
    struct place place;
    enum layer_kind layer;
    const char *preset;     /* the name of the preset that it comes from, if it allows; or NULL */
    bool defers_to_earlier; /* an earlier rule for the same URL decides, even if the two differ */
    bool is_from_preset;
    bool has_found_key;      /* its preset found its key, since the policy names no secret */
    bool has_slashes_in_ids; /* it withholds a path on a server that never takes %2F for a slash */
    bool
        is_narrowed; /* it is a preset's, and the policy has limited that by `repos`, `access` or `methods` */
    bool is_passthrough;
    bool refuses_websocket;        /* set by a preset's `access: read` */
    enum meter meter;              /* see meter_for() */
    const struct rule *covered_by; /* an earlier rule that takes all of this one's requests, or NULL */
    string_vector methods;         /* upper case; none means any */
    range_vector addresses;
    enum asking asks;
    /* Each may be NULL. */
    const struct credential *credential;
    const struct credential *certificate;
    const struct body_rules *body;
    const struct quota *quota;
};
typedef VECTOR(const struct rule *) rule_vector;

/* Upper case only, since servers differ on whether "delete" is DELETE. */
bool method_is_valid(struct slice method);
bool rule_has_method(const struct rule *rule, struct slice method);
/* Lists the secrets of the rule's credential and then of its certificate, and returns how many there are. */
size_t rule_list_secrets(const struct rule *rule, const struct secret *secrets[RULE_SECRET_LIMIT]);
/* Lets the rule's host have an address of a company's or a home's network, but not loopback. */
void rule_permit_private_addresses(struct arena *arena, struct rule *rule);
bool rule_has_own_budget(const struct rule *rule);
bool rule_has_budget(const struct rule *rule); /* its own, or a secret's */
/* Whether a request gets the same credentials and checks under both rules. */
bool rules_treat_alike(const struct rule *a, const struct rule *b);
/* Whether the rule holds some or all of its requests for a person. */
bool rule_may_ask(const struct rule *rule);
/* Whether `rule` asks about all that `other` would. */
bool rule_asks_as_much(const struct rule *rule, const struct rule *other);
/* Whether the rule adds no credential, quota, question or check of the body. */
bool rule_only_allows(const struct rule *rule);
/* Whether the rule also decides the requests that a more specific rule of a later layer matches. */
bool rule_binds_layers(const struct rule *rule);
/* Decides between a policy's own rule and a preset's or a layer's for the same URL. False for any other pair.
 */
bool rule_outranks(const struct rule *rule, const struct rule *other);
