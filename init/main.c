#include "init/courier.h"
#include "init/init.h"
#include "init/protocol.h"

#include <errno.h>

/* The arguments are `netpolicy init [--orders=FILE | --courier]`, of which the first two are only for `ps` to
 * show. */
int main(int argc, char **argv) {
    program_invocation_short_name = "netpolicy"; /* a guest starts it by its path */
    struct slice flag = slice_of(argc > 2 ? argv[2] : "");
    if (slice_equals(flag, SLICE(COURIER_FLAG)))
        return courier_run();
    return init_run(slice_take_prefix(&flag, SLICE(ORDERS_FLAG)) ? flag.data : NULL);
}
