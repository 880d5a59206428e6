/* Init signals every process that it can see, so its tests run it as process 1 of a new namespace. */
#pragma once

#include "base/file.h"
#include "base/process.h"
#include "init/protocol.h"
#include "tests/unit/support.h"

#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    EXIT_TEST_SET_UP_FAILED = 99
};

/* In a child of the test. Failing there must not pass for an exit status of init's. */
static inline void require(bool holds) {
    if (!holds) {
        log_line("a step of the test failed: %m");
        _exit(EXIT_TEST_SET_UP_FAILED);
    }
}

/* Returns a child that exits with what `body` returns. */
static inline pid_t start_first_process(int (*body)(void *), void *context) {
    pid_t child = fork();
    cr_assert_geq(child, 0);
    if (child > 0)
        return child;
    struct error error;
    AUTO_FREE char *map = memory_format("0 %u 1", geteuid());
    require(unshare(CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNS) == 0 &&
            file_write("/proc/self/uid_map", 0, slice_of(map), &error));
    pid_t first = fork();
    require(first >= 0 &&
            prctl(PR_SET_PDEATHSIG, SIGKILL) == 0); /* so that a failed test leaves no process */
    _exit(first == 0 ? body(context) : exit_status_of(process_wait(first)));
}
