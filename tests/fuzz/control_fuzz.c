/* A message has one encoding, and no packet leaves a descriptor behind. */
#include "base/control.h"
#include "tests/fuzz/fuzz.h"

#include <errno.h>
#include <fcntl.h>
#include <stdalign.h>
#include <unistd.h>

enum {
    SENT_DESCRIPTOR_LIMIT = CONTROL_DESCRIPTOR_LIMIT + 2
};

static void send_packet(int socket, struct slice bytes, int descriptor, size_t copies) {
    alignas(struct cmsghdr) char space[CMSG_SPACE(sizeof(int) * SENT_DESCRIPTOR_LIMIT)] = {0};
    struct cmsghdr *rights = (void *)space;
    *rights = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int) * copies), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    for (size_t i = 0; i < copies; i++)
        memcpy(CMSG_DATA(rights) + i * sizeof(int), &descriptor, sizeof(int));
    struct msghdr packet = {.msg_iov = &(struct iovec){(void *)bytes.data, bytes.length},
                            .msg_iovlen = 1,
                            .msg_control = space,
                            .msg_controllen = copies ? CMSG_SPACE(sizeof(int) * copies) : 0};
    assert(sendmsg(socket, &packet, 0) == (ssize_t)bytes.length);
}

static void check_encoding(const int pair[2], const struct control_message *message, struct slice input) {
    static char again[CONTROL_SIZE_LIMIT];
    assert(control_send(pair[0], message));
    ssize_t size = recv(pair[1], again, sizeof again, 0);
    assert(size > 0 && slice_equals((struct slice){again, (size_t)size}, input));
}

void fuzz(struct slice input) {
    int pair[2];
    int witness[2]; /* a pipe: it reads as ended once every copy of its writing end is closed */
    assert(control_pair(pair, &(struct error){0}));
    assert(pipe2(witness, O_NONBLOCK) == 0);
    uint64_t seed = fuzz_seed(input);
    size_t copies = fuzz_below(&seed, SENT_DESCRIPTOR_LIMIT + 1);
    send_packet(pair[0], input, witness[1], copies);
    close(witness[1]);

    AUTO_BUFFER struct buffer storage = {0};
    struct control_message message;
    if (control_receive(pair[1], &storage, &message)) {
        assert(message.descriptor_count == (copies <= CONTROL_DESCRIPTOR_LIMIT ? copies : 0));
        for (size_t i = 0; i < CONTROL_FIELD_LIMIT; i++)
            assert(fuzz_is_within(message.fields[i], buffer_slice(&storage)));
        control_close_descriptors(&message);
        if (message.version)
            assert(message.type == CONTROL_FOREIGN || message.type == CONTROL_HELLO);
        else
            check_encoding(pair, &message, input);
    } else {
        assert(errno == (input.length ? EPROTO : ECONNRESET));
    }
    assert(read(witness[0], &(char){0}, 1) == 0);
    close(witness[0]);
    close(pair[0]);
    close(pair[1]);
}
