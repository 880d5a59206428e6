#include "netpolicy/host/confirm.h"

#include <strings.h>

bool confirm_on_terminal(FILE *stream, const char *question) {
    char answer[16];
    fprintf(stream, "%s [y/N] ", question);
    return fflush(stream) == 0 && fgets(answer, sizeof answer, stdin) &&
           (strcasecmp(answer, "y\n") == 0 || strcasecmp(answer, "yes\n") == 0);
}
