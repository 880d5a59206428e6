#include "netpolicy/host/names.h"
#include "tests/unit/support.h"

Test(names, every_spelling_that_a_file_system_may_fold_is_the_same_name) {
    static const char *const same[][2] = {{"HOOKS", "hooks"},       {"hoo\u212a\u017f", "hooks"},
                                          {"con\ufb01g", "config"}, {".g\u200cit", ".git"},
                                          {".git. .", ".git"},      {"\ufeffhead", "HEAD"}};
    static const char *const different[][2] = {
        {"hook", "hooks"}, {"hooks2", "hooks"}, {"h\u00f6oks", "hooks"},
        {"git", ".git"},   {"", "HEAD"},        {"config\xff", "config"}};
    for (size_t i = 0; i < COUNT_OF(same); i++)
        cr_assert(name_may_mean(same[i][0], same[i][1]), "%s", same[i][0]);
    for (size_t i = 0; i < COUNT_OF(different); i++)
        cr_assert_not(name_may_mean(different[i][0], different[i][1]), "%s", different[i][0]);
}
