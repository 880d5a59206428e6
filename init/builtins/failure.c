#include "init/builtins/files.h"

#include <errno.h>
#include <string.h>

static const char *failure_reason;

bool builtin_fail(int number, const char *reason) {
    failure_reason = reason;
    errno = number;
    return false;
}

const char *builtin_reason(int number) {
    return failure_reason ? failure_reason : strerror(number);
}
