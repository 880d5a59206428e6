/* The ledger is `ledger/` in the `state` folder, so all proxies that share that folder count together. Only
 * keepers write to it, and one lock on the folder covers all of its files. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

#include <stdint.h>
#include <sys/types.h>

#define LEDGER_FOLDER "ledger"

struct ledger {
    int folder;
    uid_t owner;
    char *path;
};

/* Makes the folder if it is missing, and locks it until ledger_close(). `state` may be NULL, which fails. */
bool ledger_open(struct ledger *ledger, const char *state, struct error *error);
void ledger_close(struct ledger *ledger);
#define AUTO_LEDGER __attribute__((cleanup(ledger_close)))

/* Opens or makes a file for reading and writing, or returns -1. `subfolder` may be NULL. */
int ledger_open_file(const struct ledger *ledger, const char *subfolder, const char *name, off_t *size,
                     struct error *error);

/* False with errno set. Within one page, a kill leaves all of a write or none. */
bool ledger_write(int file, const void *bytes, size_t size, off_t place);

uint64_t ledger_now(void); /* milliseconds since 1970 */
