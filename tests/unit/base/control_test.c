#include "base/control.h"
#include "tests/unit/support.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

Test(control, a_message_arrives_whole_and_every_truncation_is_refused) {
    int pair[2];
    struct error error;
    cr_assert(control_pair(pair, &error));
    struct control_message sent = {
        CONTROL_LEAF, {SLICE("one"), SLICE(""), SLICE("th\0ree")}, {STDIN_FILENO}, 1};
    struct control_message received;
    AUTO_BUFFER struct buffer storage = {0};
    cr_assert(control_send(pair[0], &sent) && control_receive(pair[1], &storage, &received));
    cr_assert(received.type == CONTROL_LEAF && received.descriptor_count == 1);
    for (size_t i = 0; i < CONTROL_FIELD_LIMIT; i++)
        cr_assert(slice_equals(received.fields[i], sent.fields[i]));

    AUTO_BUFFER struct buffer whole = {0};
    buffer_append(&whole, buffer_slice(&storage));
    for (size_t length = 1; length < buffer_length(&whole); length++) {
        cr_assert_eq(send(pair[0], buffer_slice(&whole).data, length, 0), (ssize_t)length);
        cr_assert(!control_receive(pair[1], &storage, &received) && errno == EPROTO);
    }
}

Test(control, last_words_are_heard_though_our_message_went_unread) {
    int pair[2];
    struct error error;
    cr_assert(control_pair(pair, &error));
    cr_assert(control_send(pair[0], &(struct control_message){CONTROL_GET_TERMS}));
    control_tell_failure(pair[1], &(struct error){"the cause"});
    close(pair[1]);
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message message;
    cr_assert(!control_hear(pair[0], "the peer", &storage, &message, &error));
    cr_assert_str_eq(error.text, "the cause");
}
