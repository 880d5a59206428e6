#include "init/protocol.h"

#include <criterion/criterion.h>

static bool is_read(struct job_ending sent) {
    struct job_ending read;
    return job_ending_read(SLICE_OF_STRUCT(sent), &read) && read.exit_status == sent.exit_status;
}

Test(protocol, only_an_ending_that_a_command_can_have_is_read) {
    cr_assert(is_read((struct job_ending){255, true, 7, 8}));
    cr_assert_not(is_read((struct job_ending){256}));
    cr_assert_not(is_read((struct job_ending){-1}));
    cr_assert_not(is_read((struct job_ending){.cpu_ms = UINT64_MAX}));
    cr_assert_not(is_read((struct job_ending){.memory_peak = UINT64_MAX}));

    struct job_ending read;
    char bytes[sizeof read] = {0};
    cr_assert(job_ending_read((struct slice){bytes, sizeof bytes}, &read));
    cr_assert_not(job_ending_read((struct slice){bytes, sizeof bytes - 1}, &read));
    bytes[offsetof(struct job_ending, has_timed_out)] = 2;
    cr_assert_not(job_ending_read((struct slice){bytes, sizeof bytes}, &read));
}
