/* Starting a sandbox that stays, whose launcher is a process of its own in the background. */
#pragma once

#include "base/registry.h"
#include "netpolicy/sandbox/launcher.h"
#include "netpolicy/sandbox/log.h"

enum {
    STAYING_SHOW_EVERY_MS = 50 /* how often the log is shown during set-up */
};

struct staying {
    struct arena *arena;
    int news; /* during set-up; staying_await() does not wait once this is readable */
    char id[sizeof((struct result *)0)->id];
    const char *description; /* JSON, in the launch's arena */
    pid_t launcher;
    struct log log;
};

/* What launches it; it runs in the launcher's process, and returns when the sandbox has ended. */
typedef bool staying_launch(void *context, struct result *result, struct error *error);

/* Starts the launcher, and does not wait for it. One that `is_tied`
 * ends with the calling process, and is not ended for being idle unless --idle or the policy says so. */
bool staying_begin(struct staying *staying, struct launch *launch, bool is_tied, staying_launch *run,
                   void *context, struct error *error);
/* Returns once the sandbox is ready, and shows its messages on standard error until then. */
bool staying_await(struct staying *staying, struct error *error);
/* These end a sandbox, and append its last lines for the user. The first is for one that we began. */
void staying_end(struct staying *staying, struct buffer *lines);
bool staying_kill(const struct registration *sandbox, struct buffer *lines);

/* For a sandbox that was not found: shows what it left to say, clears up after a crash, and sets the error.
 * Returns false. */
bool staying_explain_absence(const char *id_or_name, struct error *error);
