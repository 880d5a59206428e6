#include "netpolicy/git/janitor.h"

#include "base/process.h"
#include "netpolicy/files/survey.h"
#include "netpolicy/git/carry.h"
#include "netpolicy/git/handover.h"
#include "netpolicy/git/logs.h"
#include "netpolicy/git/sweep.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    CARRY_INTERVAL_MS = 100
};

static bool finish(const struct plan *plan, const struct mount *mount) {
    vector_each (shadow, &mount->shadows)
        handover_before_sweep(*shadow);
    bool is_swept = sweep_mount(mount, plan->started);
    if (!is_swept)
        log_line("%s could not be checked throughout; run no git in what the sandbox made there",
                 mount->source);
    bool is_done = is_swept;
    vector_each (shadow, &mount->shadows) {
        is_done &= carry_data_files(*shadow, is_swept ? CARRY_LAST_AFTER_SWEEP : CARRY_LAST);
        if (is_swept)
            handover_after_sweep(*shadow);
        shadow_remove(*shadow);
    }
    return is_done;
}

_Noreturn static void run(const struct plan *plan, int init) {
    for (bool has_ended = false; !has_ended;) {
        has_ended = process_await_end(init, CARRY_INTERVAL_MS);
        vector_each (mount, &plan->user_mounts)
            vector_each (shadow, &mount->shadows) {
                survey_act_as_owner(plan, mount);
                logs_carry(*shadow);
                carry_data_files(*shadow, CARRY_WHILE_RUNNING);
            }
    }
    bool is_done = true;
    vector_each (mount, &plan->user_mounts) {
        survey_act_as_owner(plan, mount);
        is_done &= mount->folder < 0 || finish(plan, mount);
    }
    _exit(is_done ? EXIT_SUCCESS : EXIT_FAILURE);
}

pid_t janitor_start(struct plan *plan, pid_t init, struct error *error) {
    VECTOR(int) kept = {0};
    vector_each (mount, &plan->user_mounts) {
        if (mount->folder >= 0)
            vector_push(plan->arena, &kept, mount->folder);
        vector_each (shadow, &mount->shadows) {
            vector_push(plan->arena, &kept, (*shadow)->real);
            vector_push(plan->arena, &kept, (*shadow)->copy);
        }
    }
    if (!kept.count)
        return 0;
    AUTO_CLOSE int process = process_open(init);
    vector_push(plan->arena, &kept, process);
    pid_t janitor = process < 0 ? -1 : fork();
    if (janitor < 0)
        error_set(error, "cannot start the process that looks after writable mounts: %m");
    if (janitor != 0)
        return janitor;

    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "netpolicy-sweep");
    process_close_all_but(kept.items, kept.count);
    process_allow_most_files(); /* one for each level of the deepest tree */
    run(plan, process);
}

void janitor_forget(struct plan *plan, bool has_janitor) {
    vector_each (mount, &plan->user_mounts) {
        descriptor_close(&mount->folder);
        vector_each (shadow, &mount->shadows) {
            if (!has_janitor)
                shadow_remove(*shadow);
            shadow_close(*shadow);
        }
    }
}
