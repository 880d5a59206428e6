/* One connection at the door. Private to entries.c, which admits and ends visits; visit_requests.c, which
 * does what a visitor asks; visit_news.c, which tells the visitor and the audit log what became of its
 * command; and visit_questions.c. */
#pragma once

#include "init/protocol.h"
#include "netpolicy/sandbox/entries.h"

struct visit {
    struct list link;
    int socket;
    pid_t session; /* the visitor's, which stands for its terminal */
    bool has_terminal;
    uint64_t serial; /* of its job while that runs; else 0 */
    char *program;   /* NULL until it has sent a command */
    struct cgroup_usage before;
    uint64_t fillings_before;
    struct summary refusals;
};

static inline struct visit *visit_of(struct list *link) {
    return CONTAINER_OF(link, struct visit, link);
}

bool visit_obey(struct entries *entries, struct visit *visit, const struct control_message *message,
                struct error *error);
/* Does nothing unless its command is running. */
void visit_tell_init(const struct entries *entries, enum control_type type, const struct visit *visit,
                     struct slice detail);

/* These two are for a command that has just started. */
void visit_note_shared_terminal(const struct entries *entries, const struct visit *visit);
void visit_tell_questions(const struct entries *entries, const struct visit *visit);
void visit_pass_on_answer(const struct entries *entries, const struct control_message *answer);
void visit_send_with_refusals(struct visit *visit, struct control_message message);
void visit_report_ending(struct entries *entries, struct visit *visit, struct job_ending ending,
                         const char *remark, bool is_failure);
void visit_audit_ending(const struct entries *entries, const struct visit *visit,
                        const struct result *result);
/* For when init can no longer say whose refusals they are. */
void visits_settle_inquiries(struct entries *entries);
