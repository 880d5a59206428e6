#include "init/builtin_table.h"

#include "base/error.h"
#include "base/slice.h"
#include "init/archive/record.h"
#include "init/builtins/files.h"
#include "init/protocol.h"

#include <errno.h>
#include <unistd.h>

enum {
    FIRST_RESERVED_STATUS = 120, /* from here on, a status is netpolicy's own or a signal's */
};

struct builtin {
    const char *name;
    bool (*run)(char **arguments); /* sets errno if it fails */
    const char *verb;              /* NULL if its reasons are whole sentences */
    const char *usage;
    size_t least;
    size_t most;
};

static bool probe(char **arguments) {
    probe_run(arguments);
}

static const struct builtin builtins[] = {
    {"netpolicy:read", builtin_read, "read", "PATH", 1, 1},
    {"netpolicy:write", builtin_write, "write", "PATH [MODE [SIZE]]", 1, 3},
    {"netpolicy:list", builtin_list, "list", "PATH", 1, 1},
    {"netpolicy:stat", builtin_stat, "examine", "PATH", 1, 1},
    {"netpolicy:mkdir", builtin_mkdir, "make the folder", "PATH", 1, 1},
    {"netpolicy:remove", builtin_remove, "remove", "PATH", 1, 1},
    {PACK_BUILTIN, builtin_pack, NULL, "PATH", 1, 1},
    {UNPACK_BUILTIN, builtin_unpack, NULL, "PATH NAME", 2, 2},
    {PROBE_COMMAND, probe, "probe", "FILE FOLDER PORT PROCESS", PROBE_ARGUMENT_COUNT, PROBE_ARGUMENT_COUNT},
};

static int run(const struct builtin *builtin, char **arguments) {
    size_t count = 0;
    while (arguments[count])
        count++;
    if (count < builtin->least || count > builtin->most) {
        log_line("usage: %s %s", builtin->name, builtin->usage);
        return EINVAL;
    }
    if (builtin->run(arguments))
        return 0;
    int cause = errno;
    if (!builtin->verb)
        log_line("%s", builtin_reason(cause));
    else
        log_line("cannot %s %s: %s", builtin->verb, arguments[0], builtin_reason(cause));
    return cause == EDQUOT ? ENOSPC : cause > 0 && cause < FIRST_RESERVED_STATUS ? cause : EIO;
}

void builtin_run(char **words) {
    for (size_t i = 0; i < COUNT_OF(builtins); i++)
        if (strcmp(words[0], builtins[i].name) == 0)
            _exit(run(&builtins[i], words + 1));
}
