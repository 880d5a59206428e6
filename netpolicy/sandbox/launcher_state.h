/* Private to launcher.c and the stages that it calls in turn: set_up.c, supervision.c and conclusion.c. */
#pragma once

#include "netpolicy/guards/guards.h"
#include "netpolicy/network/attachment.h"
#include "netpolicy/network/publisher.h"
#include "netpolicy/sandbox/entries.h"
#include "netpolicy/sandbox/launcher.h"
#include "netpolicy/sandbox/prompt.h"
#include "netpolicy/sockets/relay.h"
#include "netpolicy/ssh/broker.h"
#include "netpolicy/survey/findings.h"

#define SANDBOX "the sandbox"

struct launcher {
    const struct launch *launch;
    struct result *result;
    struct sandbox_spec spec;
    struct plan plan;
    struct entries entries;
    struct attachment attachment;
    struct publisher publisher;
    struct ssh_broker broker;
    struct socket_relay relay;
    struct terminal terminal;
    struct prompt prompt;
    bool is_stop_due; /* the command has stopped, and we follow once no question has the keys */
    struct ruleset rules;
    struct survey survey;
    struct guards guards;
    struct root_gauge root_gauge;
    struct copies *copies;      /* or NULL */
    struct timespec start_time; /* of the command; zero until then */
    bool is_exposing;           /* a reloaded policy forbids one of the sandbox's mounts */
    bool has_stayed; /* a staying sandbox was ended as it is meant to be: by its owner, or for being idle */
    pid_t init;
    int inside;
    int nftables;
    int signals;
};

/* After this, a CONTROL_DONE to `inside` starts the command. */
bool launcher_set_up(struct launcher *launcher, struct error *error);
sigset_t launcher_signals(void);

bool launcher_await_guest(struct launcher *launcher, struct error *error);
void launcher_supervise(struct launcher *launcher);
void launcher_tell_proxy(const struct launcher *launcher, const struct control_message *news);
/* Takes a CONTROL_QUESTION or CONTROL_QUESTION_CLOSED. */
void launcher_hear_question(struct launcher *launcher, const struct control_message *message);
void launcher_end_stay(struct launcher *launcher);
void launcher_note_refusal(void *context, const struct control_message *refusal);

void launcher_conclude(struct launcher *launcher);
void launcher_clean_up(struct launcher *launcher, bool has_run);

/* In host_sockets.c. */

enum {
    HOST_SOCKETS_POLL_COUNT = 2
};

bool host_sockets_plan(struct launcher *launcher, struct error *error);  /* once the mounts are planned */
bool host_sockets_start(struct launcher *launcher, struct error *error); /* once the sandbox is attached */
void host_sockets_prepare(const struct launcher *launcher, struct pollfd watched[HOST_SOCKETS_POLL_COUNT]);
void host_sockets_handle(struct launcher *launcher, const struct pollfd watched[HOST_SOCKETS_POLL_COUNT]);
void host_sockets_stop(struct launcher *launcher);
