#include "init/members.h"

#include "base/file.h"
#include "base/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#define LIMIT_LABEL "Max resident set"

static const uint64_t highest_mark = UINT64_C(1) << 62;

/* Marks count down from here. Only init and a process that has no mark yet may ask. */
static uint64_t ceiling(void) {
    struct rlimit own = {0};
    getrlimit(RLIMIT_RSS, &own);
    return own.rlim_max < highest_mark ? own.rlim_max : highest_mark;
}

void members_join(uint64_t serial) {
    uint64_t top = ceiling();
    if (top >= serial)
        setrlimit(RLIMIT_RSS, &(struct rlimit){top - serial, top - serial});
}

/* prlimit() is refused for a process of another user, as in an image. */
static uint64_t read_listed_mark(pid_t process) {
    AUTO_FREE char *path = memory_format("/proc/%d/limits", process);
    AUTO_BUFFER struct buffer text = {0};
    const char *label =
        folder_read_file(AT_FDCWD, path, 4096, &text) ? strstr(buffer_string(&text), LIMIT_LABEL) : NULL;
    struct slice columns = slice_of(label ? label + strlen(LIMIT_LABEL) : "");
    uint64_t mark = 0;
    slice_take_word(&columns, " ");
    return slice_to_number(slice_take_word(&columns, " "), UINT64_MAX, &mark) ? mark : UINT64_MAX;
}

uint64_t members_job_of(pid_t process) {
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    if (prlimit(process, RLIMIT_RSS, NULL, &limit) < 0 && errno == EPERM)
        limit.rlim_max = read_listed_mark(process);
    uint64_t top = ceiling();
    return limit.rlim_max < top ? top - limit.rlim_max : 0;
}

/* The job's first process is known by its id too, since it may have neither its mark nor its session yet. */
static bool is_member(pid_t process, uint64_t serial, pid_t session) {
    return process == session || getsid(process) == session || members_job_of(process) == serial;
}

bool members_signal(uint64_t serial, pid_t session, int number) {
    AUTO_ARENA struct arena arena = {0};
    entry_vector entries = {0};
    bool has_any = false;
    folder_read_path(&arena, "/proc", &entries);
    vector_each (entry, &entries) {
        uint64_t process = 0;
        if (!slice_to_number(slice_of(entry->name), INT32_MAX, &process) ||
            !is_member((pid_t)process, serial, session))
            continue;
        has_any |= kill((pid_t)process, number) == 0;
        if (has_any && !number)
            break;
    }
    return has_any;
}
