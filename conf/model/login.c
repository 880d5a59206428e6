#include "conf/model/login.h"

#include "base/json_slice.h"

#include <time.h>

bool login_check(struct slice token, const char *renewal, struct error *error) {
    AUTO_BUFFER struct buffer claims = {.is_secret = true};
    slice_take_until(&token, '.');
    buffer_append_from_base64(&claims, slice_take_until(&token, '.'));
    struct json_cursor cursor = {.rest = json_slice_check(buffer_slice(&claims), 0)};
    for (uint64_t expiry = 0; json_cursor_next_member(&cursor);)
        if (slice_equals(cursor.key, SLICE("\"exp\"")) &&
            slice_to_number(slice_take_until(&cursor.value, '.'), INT64_MAX, &expiry) &&
            (time_t)expiry <= time(NULL))
            return fail(error, "the login has expired; %s", renewal);
    return true;
}
