#include "netpolicy/sandbox/result.h"
#include "tests/unit/support.h"

Test(result, only_one_object_on_one_line_is_kept_as_the_usage) {
    static const char *const strays[] = {"", "[]", "{\"calls\": ", "{}, \"status\": \"error\"", "{\n}"};
    struct result result = {0};
    result_take_model_usage(&result, SLICE("{\"calls\":2}"), SLICE("used"));
    for (size_t i = 0; i < COUNT_OF(strays); i++) {
        result_take_model_usage(&result, slice_of(strays[i]), SLICE("stray"));
        cr_assert_str_eq(buffer_string(&result.model_usage), "{\"calls\":2}", "%s", strays[i]);
    }
    result_free(&result);
}
