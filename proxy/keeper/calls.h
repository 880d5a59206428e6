/* The record of calls to models: in the ledger's usage, in the audit log, and for each sandbox's launcher. */
#pragma once

#include "proxy/keeper/estimate.h"
#include "proxy/keeper/keeper.h"
#include "proxy/keeper/ledger/usage.h"
#include "proxy/keeper/session.h"

/* Reads the call of a CONTROL_RESERVE or CONTROL_SETTLE, and makes its texts printable. */
bool call_receive(struct keeper *keeper, const struct control_message *message, struct model_call *call,
                  struct usage_key *key);

/* Audits a call that has ended, and tells the loop what it came to. The last two may be NULL. */
void call_report(struct keeper *keeper, const struct model_call *call, const struct usage_key *key,
                 const struct usage *usage, const struct estimate *reserved, struct channel *loop);

struct usage call_usage(const struct token_counts *counts, const struct price *price, const char *tiers);

/* As usage_replace() for a call that is new to the ledger. */
bool call_add_usage(struct keeper *keeper, const struct ledger *ledger, struct usage_key *key,
                    const struct usage *usage, struct error *error);

/* Takes the CONTROL_SETTLE of a call that had no budget. */
void calls_record_unreserved(struct keeper *keeper, const struct control_message *message,
                             struct channel *loop);

/* Writes all that the tenant has used, or null. */
void calls_write_total(struct json_writer *json, const struct keeper *keeper, const char *tenant);
/* Sends CONTROL_USAGE. False if the sandbox has called no model, and has no budget of its own. */
bool calls_tell_launcher(const struct session *session);
