/* A field of any text is found, or has an error, and a dotenv value that is found reads the same once quoted.
 */
#include "conf/model/field.h"
#include "conf/model/login.h"
#include "tests/fuzz/fuzz.h"

void fuzz(struct slice input) {
    AUTO_BUFFER struct buffer value = {0};
    struct error error = {""};
    if (field_read(input, "a.b", &value, &error) != FIELD_FOUND) {
        assert(error.text[0] && !buffer_length(&value));
        return;
    }
    struct slice found = buffer_slice(&value);
    assert(found.length && found.length <= input.length);
    assert(login_check(found, "", &error) || error.text[0]);
    if (slice_has(found, '\'') || slice_has(found, '\r'))
        return;
    AUTO_BUFFER struct buffer line = {0};
    AUTO_BUFFER struct buffer again = {0};
    buffer_append_format(&line, "a.b='%.*s'", SLICE_ARGS(found));
    assert(field_read(buffer_slice(&line), "a.b", &again, &error) == FIELD_FOUND);
    assert(slice_equals(found, buffer_slice(&again)));
}
