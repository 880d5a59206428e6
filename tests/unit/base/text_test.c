#include "tests/unit/support.h"

#include <inttypes.h>

Test(sizes, every_unit_is_a_power_of_1024) {
    static const char *const units[][3] = {
        {"", "b", " B"}, {"k", "KB", " KiB"}, {"M", "mb", "MiB"}, {"G", "gB", " GiB"}, {"t", "TB", "TiB"}};
    uint64_t seed = 1;
    uint64_t bytes = 0;
    for (int round = 0; round < 5000; round++) {
        size_t power = random_below(&seed, COUNT_OF(units));
        uint64_t quarters = random_below(&seed, 40000);
        AUTO_FREE char *text = memory_format("%" PRIu64 ".%02" PRIu64 "%s", quarters / 4, quarters % 4 * 25,
                                             random_choice(&seed, units[power]));
        cr_assert(slice_to_bytes(slice_of(text), &bytes) && bytes == (quarters << 10 * power) / 4, "%s",
                  text);
    }
    static const char *const wrong[] = {
        "", "G", "-1", "1x", "1GG", "1 2", "1e3", "99999999T", "18446744073709551616"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        cr_assert_not(slice_to_bytes(slice_of(wrong[i]), &bytes), "%s", wrong[i]);
}
