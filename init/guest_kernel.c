#include "init/guest_kernel.h"

#include "base/file.h"
#include "base/folder.h"
#include "init/protocol.h"

#include <fcntl.h>
#include <stdlib.h>

#define CAUGHT_LABEL "SigCgt:"

/* A Go program catches most signals from its start, but this one only once it asks for it. */
static bool is_starting(pid_t kernel) {
    AUTO_FREE char *path = memory_format("/proc/%d/status", kernel);
    AUTO_BUFFER struct buffer text = {0};
    const char *label =
        folder_read_file(AT_FDCWD, path, 1 << 20, &text) ? strstr(buffer_string(&text), CAUGHT_LABEL) : NULL;
    return label && !(strtoull(label + strlen(CAUGHT_LABEL), NULL, 16) >> (SIGTSTP - 1) & 1);
}

bool guest_kernel_signal(int number) {
    AUTO_BUFFER struct buffer text = {0};
    struct error ignored;
    uint64_t pid = 0;
    if (!file_read(GVISOR_PID_FILE, 64, &text, &ignored) ||
        !slice_to_number(slice_trim(buffer_slice(&text)), INT32_MAX, &pid) || !pid || is_starting((pid_t)pid))
        return false;
    kill((pid_t)pid, number); /* if it has just ended, runsc is about to report the command's own status */
    return true;
}
