#include "netpolicy/commands/offer.h"

#include "base/slice.h"
#include "netpolicy/commands/copies.h"
#include "netpolicy/copy/store.h"

#include <signal.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

bool offer_is_possible(void) {
    return isatty(STDOUT_FILENO) && isatty(STDERR_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp();
}

/* What was typed for the agent, or what it made the terminal reply, is no answer. The end of input keeps. */
static struct slice ask(char *line, int size) {
    fflush(stdout);
    tcflush(STDIN_FILENO, TCIFLUSH);
    fputs("[d]iff, [a]ccept, [k]eep for later, or discard? ", stderr);
    if (fgets(line, size, stdin))
        return slice_trim(slice_of(line));
    fputc('\n', stderr);
    return SLICE("keep");
}

static bool means(struct slice answer, struct slice word) {
    return slice_equals_any_case(answer, word) || slice_equals_any_case(answer, slice_first(word, 1));
}

static bool is_kept(const char *name) {
    AUTO_ARENA struct arena arena = {0};
    string_vector names = store_list(&arena);
    return strings_have(&names, name);
}

void offer_copy(const char *name) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL); /* the launcher had taken Ctrl-C over */
    setvbuf(stdin, NULL, _IONBF, 0);
    copy_show(name, true, false);
    for (char line[64];;) {
        struct slice answer = ask(line, sizeof line);
        if (means(answer, SLICE("diff"))) {
            copy_show(name, false, false);
        } else if (means(answer, SLICE("accept"))) {
            copy_accept(name, (char *[]){NULL});
            if (!is_kept(name))
                return;
        } else if (slice_equals_any_case(answer, SLICE("discard"))) {
            copy_discard(name);
            return;
        } else if (means(answer, SLICE("keep"))) {
            return;
        }
    }
}
