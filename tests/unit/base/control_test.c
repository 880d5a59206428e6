#include "base/control.h"
#include "conf/model/sandbox_settings.h"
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
    cr_assert(control_send(pair[0], &(struct control_message){CONTROL_GET_SPEC}));
    control_tell_failure(pair[1], &(struct error){"the cause"});
    close(pair[1]);
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message message;
    cr_assert(!control_hear(pair[0], "the peer", &storage, &message, &error));
    cr_assert_str_eq(error.text, "the cause");
}

#define ASSERT_NUMBERED_IN_ORDER(...)                                                                \
    do {                                                                                             \
        const int numbers[] = {__VA_ARGS__};                                                         \
        for (size_t i = 0; i < COUNT_OF(numbers); i++)                                               \
            cr_assert_eq(numbers[i], (int)i, "renumbered: raise CONTROL_VERSION, and list it anew"); \
    } while (0)

/* These lists change only together with the version, which a change to a message's fields also raises. */
Test(control, what_passes_between_releases_keeps_its_numbers) {
    cr_assert_eq(CONTROL_VERSION, 2);
    ASSERT_NUMBERED_IN_ORDER(
        CONTROL_DONE, CONTROL_FAILED, CONTROL_GET_SPEC, CONTROL_ATTACH_SANDBOX, CONTROL_ATTACH_NETWORK,
        CONTROL_WATCH, CONTROL_STARTED, CONTROL_LIMIT_HIT, CONTROL_FINISH, CONTROL_TOKENS_CHANGED,
        CONTROL_RELOAD, CONTROL_GRANT, CONTROL_GET_STATUS, CONTROL_SPEC_LIST_ITEM, CONTROL_SPEC_AMOUNT,
        CONTROL_SPEC_PLACEHOLDER, CONTROL_SPEC_SECRET_VARIABLE, CONTROL_SPEC_HIDDEN_PATH,
        CONTROL_SPEC_FIXED_PATH, CONTROL_SPEC_FILE, CONTROL_SPEC_HOST_PORT, CONTROL_TRUST, CONTROL_REFUSED,
        CONTROL_LEARNED, CONTROL_SUCCEED, CONTROL_LISTEN_SOCKET, CONTROL_RETIRE, CONTROL_SESSION,
        CONTROL_SANDBOX_ENDED, CONTROL_MASKED, CONTROL_UNSENT, CONTROL_WELCOME, CONTROL_EXECUTE,
        CONTROL_TERMINAL, CONTROL_SIGNAL, CONTROL_ENDED, CONTROL_DISCARD, CONTROL_TAKE_LOG,
        CONTROL_TAKE_LAYER, CONTROL_TAKE_GUARDED, CONTROL_RESIZE, CONTROL_TAKE_REFUSALS, CONTROL_RECORDED,
        CONTROL_BUDGET, CONTROL_USAGE, CONTROL_QUESTION, CONTROL_QUESTION_CLOSED, CONTROL_ANSWER,
        CONTROL_GET_BODY, CONTROL_CHECK_LOGIN, CONTROL_SIGNING, CONTROL_AUDITED, CONTROL_CONTAINER,
        CONTROL_SPEC_INBOUND, CONTROL_GET_PEER_SOCKETS);
    ASSERT_NUMBERED_IN_ORDER(SETTING_READ_ONLY, SETTING_WRITABLE, SETTING_VARIABLES, SETTING_HIDDEN,
                             SETTING_HOME, SETTING_COMMANDS, SETTING_COPIED, SETTING_IMAGE, SETTING_SSH,
                             SETTING_SOCKETS);
    ASSERT_NUMBERED_IN_ORDER(AMOUNT_TIMEOUT, AMOUNT_MEMORY, AMOUNT_CPUS, AMOUNT_PIDS, AMOUNT_OPEN_FILES,
                             AMOUNT_TMP_SIZE, AMOUNT_MAX_OUTPUT, AMOUNT_NOEXEC, AMOUNT_RUNTIME, AMOUNT_IDLE,
                             AMOUNT_ROOT_SIZE, AMOUNT_MAX_TOKENS, AMOUNT_MAX_USD, AMOUNT_SIGN_COMMITS,
                             AMOUNT_TOOLS);
    cr_assert(CONTROL_HELLO == 255 && CONTROL_FIELD_LIMIT == 4);
}

Test(control, an_answer_of_another_version_says_which_side_is_older) {
    int pair[2];
    struct error error;
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message message;
    cr_assert(control_pair(pair, &error));
    cr_assert(control_send(pair[1], &(struct control_message){CONTROL_DONE, .version = CONTROL_VERSION - 1}));
    cr_assert(!control_hear(pair[0], "the proxy", &storage, &message, &error));
    cr_assert(strstr(error.text, "the running proxy is of an older release"));
    cr_assert(control_send(pair[1], &(struct control_message){CONTROL_DONE, .version = CONTROL_VERSION + 1}));
    cr_assert(!control_hear(pair[0], "the proxy", &storage, &message, &error));
    cr_assert(strstr(error.text, "this program is of an older release"));
}
