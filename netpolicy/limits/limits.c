#include "netpolicy/limits/limits.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    DEFAULT_PIDS = 4096
};

static uint64_t machine_memory(void) {
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

bool limits_was_asked(const struct sandbox_settings *settings, enum amount which) {
    return settings->amounts[which] && settings->amounts[which] != UNLIMITED;
}

uint64_t limits_get(const struct sandbox_settings *settings, enum amount which) {
    uint64_t amount = settings->amounts[which];
    if (amount)
        return amount == UNLIMITED ? 0 : amount;
    if (which == AMOUNT_MEMORY)
        return machine_memory() / 2;
    return which == AMOUNT_PIDS ? DEFAULT_PIDS : 0;
}

uint64_t limits_private_folder_size(const struct sandbox_settings *settings) {
    return settings->amounts[AMOUNT_TMP_SIZE] ? limits_get(settings, AMOUNT_TMP_SIZE) : machine_memory() / 8;
}

uint64_t limits_root_size(const struct sandbox_settings *settings) {
    return settings->amounts[AMOUNT_ROOT_SIZE] ? limits_get(settings, AMOUNT_ROOT_SIZE)
                                               : machine_memory() / 4;
}

/* Inodes are limited too, since even an empty file takes about a KiB of memory. For both options, 0 means no
 * limit. */
char *limits_tmpfs_options(const char *mode, uint64_t size) {
    return memory_format("mode=%s,size=%" PRIu64 ",nr_inodes=%" PRIu64, mode, size,
                         size ? size / 4096 + 1024 : 0);
}
