/* The control protocol: messages between our own processes, over SOCK_SEQPACKET unix sockets.
 * A message is a version byte, a type byte, and fields that each have a 32-bit length in front.
 * Numbers in fields are decimal text. Descriptors travel beside the message, as SCM_RIGHTS.
 *
 * A proxy, a launcher and a command may be of different releases. So what passes between them is pinned to
 * CONTROL_VERSION by control_test.c, and CONTROL_FAILED keeps its number and form in every version. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <sys/socket.h>
#include <sys/un.h>

enum {
    CONTROL_VERSION = 2,
    CONTROL_SIZE_LIMIT = 64 * 1024,
    CONTROL_FIELD_LIMIT = 4,
    CONTROL_DESCRIPTOR_LIMIT = 4,
    /* A process that we start finds its first inherited descriptor at this number. */
    CONTROL_INHERITED_DESCRIPTOR = 3,
};

/* The comments list a message's fields in parentheses, and its descriptors in brackets. */
/* Starts a line of a CONTROL_QUESTION, before a control socket that commands would not find by themselves. */
#define QUESTION_PROXY_LINE "credproxy's commands need --proxy "

enum control_type {
    /* Answers. */
    CONTROL_DONE,
    CONTROL_FAILED, /* (why) */

    /* To the keeper, from a launcher or from the holder of a named network. */
    /* (profile, network, "reach" or nothing): answered by CONTROL_SPEC_*, CONTROL_DONE, then CONTROL_TRUST.
     * If asked, the CONTROL_DONE describes the rules, in lines that each start with an `enum reach_kind`. */
    CONTROL_GET_SPEC,
    CONTROL_ATTACH_SANDBOX, /* (id, profile) [tcp, udp, for a container perhaps its peer channel] */
    CONTROL_ATTACH_NETWORK, /* (name) [tcp, udp] */
    CONTROL_WATCH,          /* (name): asks to be told of the refusals in that named network */
    CONTROL_STARTED,   /* (name, command, program, exit code): not answered. The last two tell of an exec;
                               with no code it only says that the sandbox is entered. They come with no
                               command, so a proxy that does not know them logs nothing. */
    CONTROL_LIMIT_HIT, /* (limit): not answered */
    CONTROL_FINISH, /* (status, exit code): answered once every refusal and audit line so far has been sent */

    /* To the keeper, from a command. */
    CONTROL_TOKENS_CHANGED,
    CONTROL_RELOAD,
    CONTROL_GRANT,      /* (sandbox, URL) */
    CONTROL_GET_STATUS, /* answered by CONTROL_DONE [JSON] */

    /* From the keeper to a launcher. */
    CONTROL_SPEC_LIST_ITEM,       /* (index of a list in the sandbox's settings, item) */
    CONTROL_SPEC_AMOUNT,          /* (index of an amount in them, number) */
    CONTROL_SPEC_PLACEHOLDER,     /* (NAME=VALUE) */
    CONTROL_SPEC_SECRET_VARIABLE, /* (NAME) */
    CONTROL_SPEC_HIDDEN_PATH,     /* (path, what it is): no mount may show the path */
    CONTROL_SPEC_FIXED_PATH,      /* (path, what it is): no mount may make the path writable */
    CONTROL_SPEC_FILE,            /* (path inside, text to add to it) */
    CONTROL_SPEC_HOST_PORT,       /* (port) */
    CONTROL_TRUST,                /* (CA certificate, its subject hash) [Java trust store] */

    /* From the worker to the keeper, and on to a launcher. */
    CONTROL_REFUSED, /* (sandbox, what, why, the rule that would allow it). For a sandbox that is entered, a
                        NUL and the client follow the rule: "PROTOCOL PORT", and " TICKET" if its answer
                        waits. */
    CONTROL_LEARNED, /* (sandbox, method, URL): a request that passed only because of --learn */

    /* Between a shared proxy and its successor; takeover.h has their order. */
    CONTROL_SUCCEED, /* (the successor's policy file, the words for what it knows: "budgets containers") */
    CONTROL_LISTEN_SOCKET, /* [a listening socket, or the counts of open requests] */
    CONTROL_RETIRE,
    CONTROL_SESSION,       /* (sandbox, profile, name, "flags time-attached") [connection, tcp, udp, peers] */
    CONTROL_SANDBOX_ENDED, /* (sandbox) */
    CONTROL_MASKED,        /* (source, expiry or 0, pairs as in CONTROL_SECRETS, a lease's record) */
    CONTROL_UNSENT, /* the following message is still to be sent to the peer of the next CONTROL_SESSION */

    /* Through a sandbox's door; door.h has their order. Lists of texts have a NUL behind each item. */
    CONTROL_WELCOME, /* (id, description as JSON, limit on output, secrets' variables and placeholders) */
    CONTROL_EXECUTE, /* (count of words, folder, "time-limit ignored-signals", struct pty_settings or nothing)
                        [the words and then the assignments, the streams that are not the terminal] */
    CONTROL_TERMINAL, /* [its master, or under gVisor a socket to its relay] */
    CONTROL_SIGNAL,   /* (number) */
    CONTROL_ENDED,    /* (door_pack_ending(), lines for the user, any failure) [refusals, if there are any] */
    CONTROL_DISCARD,  /* [pipes that a process in the background may still write]: passed on to init */
    CONTROL_TAKE_LOG, /* answered by CONTROL_DONE (how much has been shown) [the log, if it has one] */
    CONTROL_TAKE_LAYER,   /* answered by CONTROL_DONE (image's digest, CA certificate, struct image_ids) [the
                             writable layer] */
    CONTROL_TAKE_GUARDED, /* answered by CONTROL_DONE [the paths that guarded_paths_ask() reads] */
    CONTROL_RESIZE, /* (struct winsize) of a terminal that is relayed: passed on to init behind a serial */
    CONTROL_TAKE_REFUSALS, /* answered by the same [the running command's refusals so far, if there are any]
                            */

    /* From a launcher to the keeper, and on to its worker and its predecessor. */
    CONTROL_RECORDED, /* (sandbox, the ticket of a CONTROL_REFUSED): not answered */

    /* From a launcher to the keeper, before each CONTROL_ATTACH_SANDBOX. Only a proxy that does not know it
     * answers, with CONTROL_FAILED, so the limit is never ignored. */
    CONTROL_BUDGET, /* (--max-tokens or 0, --max-usd or 0), as in `struct spend` */

    /* From the keeper to a launcher, before the answer to CONTROL_FINISH, if the sandbox has called a model.
     */
    CONTROL_USAGE, /* (a JSON object, the same as a sentence) */

    /* Requests that wait for a person. The first two go from the keeper to the sandbox's launcher. */
    CONTROL_QUESTION, /* (id, lines of printable ASCII, those of "once sandbox always" that are offered, what
                         `always` would do) */
    CONTROL_QUESTION_CLOSED, /* (id, the answer, or why there was none) */
    CONTROL_ANSWER,          /* (id, an offered answer or "no"): only a command's is answered */
    CONTROL_GET_BODY, /* (id) [a file]: from a command, and on to the worker with the serial, which fills it
                       */

    /* A sandbox's use of its caller's ssh-agent. ssh/filter.h has the order of the last two. */
    CONTROL_CHECK_LOGIN, /* (tcp:// URL, the name that the host was given by): from a launcher to the keeper
                          */
    CONTROL_SIGNING,     /* (as in base/signing_report.h) */
    CONTROL_AUDITED,     /* (why it is refused, or nothing) */

    /* To the keeper, before a CONTROL_GET_SPEC or CONTROL_ATTACH_SANDBOX that is for a container or a pod.
     * Only a refusal is answered. A pod's namespace chooses its profile. */
    CONTROL_CONTAINER,    /* (its name, a pod's namespace or nothing) */
    CONTROL_SPEC_INBOUND, /* (as inbound_format() writes it): only in a container's spec */

    /* From the worker to a container's holder, on the peer channel. All loops share that, so the answer comes
     * on a socket of its own. */
    CONTROL_GET_PEER_SOCKETS, /* [where to answer]: answered by CONTROL_DONE (the engine's resolv.conf) [udp,
                                 tcp] */

    /* The rest pass only between processes of one build, so their numbers may change. */

    /* From a sandbox's init to its launcher. */
    CONTROL_STOPPED, /* the command was stopped from its terminal, as by Ctrl-Z */
    CONTROL_TIMED_OUT,
    CONTROL_JOB_TERMINAL, /* (serial) [its master] */
    CONTROL_JOB_ENDED,    /* (serial, struct job_ending, why it did not start or nothing) */
    CONTROL_OWNER,        /* (what owners_find() returned) */

    /* From a launcher to its sandbox's init. */
    CONTROL_START_JOB,  /* (struct job_request, folder) [as in CONTROL_EXECUTE] */
    CONTROL_SIGNAL_JOB, /* (serial, number) */
    CONTROL_CANCEL_JOB, /* (serial) */
    CONTROL_FIND_OWNER, /* (protocol, port): answered by CONTROL_OWNER */

    /* From the keeper to the worker. */
    CONTROL_POLICY,       /* (serial, "grants" or nothing) [packed policy_source, upstream.ca] */
    CONTROL_AUDIT_FILE,   /* [the log, opened anew] */
    CONTROL_RELOAD_STATE, /* ("failing" or nothing): for the metrics */
    CONTROL_OPEN_COUNTS,  /* (its lane) [the counts of open requests] */
    CONTROL_ADD_LISTENER, /* (index in the policy) [tcp] */
    CONTROL_LISTENER_TLS, /* (index, certificates, key) */
    CONTROL_ADD_METRICS,  /* [tcp] */
    CONTROL_ADD_SANDBOX,  /* (name, profile, a container's names, struct sandbox_traits) [tcp, udp, peers] */
    CONTROL_SANDBOX_ENTERED, /* (name, "entered" or, for a named network, nothing) */
    CONTROL_REMOVE_SANDBOX,  /* (name) */
    CONTROL_TOKENS,          /* (lines of "digest expiry profile"); an empty one ends the list */
    CONTROL_SECRETS, /* (tenant or nothing, milliseconds to keep them, each name and value with a NUL behind
                        it, the serial under which they are masked) */
    CONTROL_SECRET_PERSONAL, /* (name): each sandbox and token has its own value of this secret */
    CONTROL_LEAF,            /* (host, certificate or nothing, key) */
    CONTROL_RATE,     /* (how many requests may be sent, milliseconds until more may); no fields if the keeper
                         cannot count them */
    CONTROL_RESERVED, /* (serial, struct reservation_answer, why not) */
    CONTROL_CHARGED,  /* (struct charge): what a call came to, for the metrics */
    CONTROL_DECIDED,  /* (struct hold_decision) */
    CONTROL_GET_COUNTS, /* (serial): answered by a CONTROL_COUNTS for each tenant */
    CONTROL_SYNC,       /* (serial): echoed once all earlier messages have had their effect */
    CONTROL_STOPPING,   /* the worker asks clients to close after their reply, and fails /health */
    CONTROL_DRAIN,      /* (milliseconds to wait for idle clients): echoed once no request is open */

    /* From the worker to the keeper. */
    CONTROL_WANT_SECRET,     /* (name, tenant or nothing) */
    CONTROL_SECRET_REJECTED, /* (name, tenant or nothing): an origin answered 401 */
    CONTROL_WANT_LEAF,       /* (host) */
    CONTROL_WANT_RATE,    /* ("policy-serial requests", tenant, the rule's rate or nothing, secrets' names) */
    CONTROL_RESERVE,      /* (serial, struct model_call, struct call_bounds): answered by CONTROL_RESERVED */
    CONTROL_SETTLE,       /* (that serial or nothing, struct model_call, struct call_ending) */
    CONTROL_HELD,         /* (struct held_request, URL, summary, lines): answered by CONTROL_DECIDED */
    CONTROL_WITHDRAWN,    /* (the serial of a held request) */
    CONTROL_LAST_REPLY,   /* (secret, status, time) */
    CONTROL_COUNTS,       /* (serial, tenant, "connections open allowed denied") */
    CONTROL_SANDBOX_LOST, /* (name): the sockets of a CONTROL_ADD_SANDBOX did not arrive */

    /* From a guard of the mounts to its launcher. In a spec it has no kind, and is a policy's note. */
    CONTROL_NOTICE, /* (kind, path, text) */

    /* From a gate or the watcher to a sweeper. */
    CONTROL_VOUCH,     /* (path): asks whether all that is at the path is from a commit that the user had */
    CONTROL_IS_KNOWN,  /* (path) [content]: asks the same of this content */
    CONTROL_RECORD,    /* (path, text, kind): adds a fact to the run's record */
    CONTROL_SET_ASIDE, /* (path, the folder that it is set aside with, mode) [content] */

    /* A client sends this first on each connection, marked as version 1. A proxy of version 1 hangs up with
     * no answer on a message of any other version; this message gets an answer from it, which tells the
     * client that the proxy is older. Later proxies ignore it. */
    CONTROL_HELLO = 255,
    CONTROL_FOREIGN, /* any other message of another version is received as this, with only `version` set */
};

/* Fields that were not sent are empty. */
enum reach_kind {
    REACH_WITH_KEY = 'k',    /* a host */
    REACH_WITHOUT_KEY = 'n', /* a host, or a preset */
    REACH_OTHERS = 'o',      /* a phrase on hosts without a rule, unless they are refused */
};

struct control_message {
    enum control_type type;
    struct slice fields[CONTROL_FIELD_LIMIT];
    int descriptors[CONTROL_DESCRIPTOR_LIMIT];
    size_t descriptor_count;
    uint8_t version; /* 0 stands for CONTROL_VERSION */
};

/* These return false with errno set: EAGAIN if they would block or timed out, ECONNRESET at the end of the
 * stream, EPROTO for a malformed message. */
bool control_send(int socket, const struct control_message *message);
/* Never waits, even if whoever shares the socket has made it a blocking one. */
bool control_send_now(int socket, const struct control_message *message);
/* The fields point into `storage`. The receiver owns the descriptors. If it is too near its limit on open
 * files to take all of them, it gets none. */
bool control_receive(int socket, struct buffer *storage, struct control_message *message);
void control_close_descriptors(struct control_message *message);

/* For blocking sockets. A CONTROL_FAILED message is an error too, as is one of another version; both set
 * errno to EPROTO. `peer` names the other side. */
bool control_tell(int socket, const char *peer, const struct control_message *message, struct error *error);
bool control_hear(int socket, const char *peer, struct buffer *storage, struct control_message *message,
                  struct error *error);
bool control_ask(int socket, const char *peer, const struct control_message *request, struct error *error);
/* Sends CONTROL_FAILED, or logs the error if that cannot be sent. */
void control_tell_failure(int socket, const struct error *error);
/* Sets an error that says which side is of the older release, and what to do. */
void control_explain_mismatch(struct error *error, unsigned proxy_version, unsigned client_version);

bool control_address(const char *path, struct sockaddr_un *address, struct error *error);
/* A blocking socket with a time limit, or -1 with errno set. */
int control_connect(const char *path, struct error *error);
int control_connect_to(const struct sockaddr_un *address, socklen_t length);
bool control_pair(int sockets[2], struct error *error);

struct control_number {
    char digits[21];
};
struct slice control_format_number(struct control_number *storage, uint64_t number);
