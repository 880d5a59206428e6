#include "proxy/worker/ingress/socks_message.h"

enum {
    COMMAND_CONNECT = 1,
    ADDRESS_IPV4 = 1,
    ADDRESS_NAME = 3,
    ADDRESS_IPV6 = 4,
    REQUEST_HEADER_SIZE = 4,
};

/* Reads text that has its length in the byte at `start`. Returns where it ends, or 0. */
static size_t read_counted(struct slice input, size_t start, struct slice *text) {
    if (input.length <= start)
        return 0;
    *text = (struct slice){input.data + start + 1, (uint8_t)input.data[start]};
    return input.length - start > text->length ? start + 1 + text->length : 0;
}

size_t socks_read_greeting(struct slice input, struct slice *methods) {
    return read_counted(input, 1, methods);
}

size_t socks_read_login(struct slice input, struct slice *password) {
    struct slice user;
    size_t end = read_counted(input, 1, &user);
    return end ? read_counted(input, end, password) : 0;
}

static size_t refuse(struct socks_request *request, enum socks_answer answer, const char *problem) {
    request->answer = answer;
    request->problem = problem;
    return REQUEST_HEADER_SIZE;
}

size_t socks_read_request(struct slice input, struct socks_request *request) {
    *request = (struct socks_request){0};
    if (input.length < REQUEST_HEADER_SIZE)
        return 0;
    char type = input.data[3];
    if (input.data[0] != SOCKS_VERSION || input.data[1] != COMMAND_CONNECT)
        return refuse(request, SOCKS_UNKNOWN_COMMAND, "of SOCKS5's commands only CONNECT is supported");
    if (type != ADDRESS_IPV4 && type != ADDRESS_NAME && type != ADDRESS_IPV6)
        return refuse(request, SOCKS_UNKNOWN_ADDRESS_TYPE, "its SOCKS address is of no known type");

    struct slice host = {input.data + REQUEST_HEADER_SIZE, type == ADDRESS_IPV4 ? 4 : 16};
    size_t end = type == ADDRESS_NAME ? read_counted(input, REQUEST_HEADER_SIZE, &host)
                                      : REQUEST_HEADER_SIZE + host.length;
    if (!end || input.length < end + 2)
        return 0;
    request->origin.port = (uint16_t)((uint8_t)input.data[end] << 8 | (uint8_t)input.data[end + 1]);
    const char *problem = request->origin.port ? NULL : "the port is 0";
    if (type != ADDRESS_NAME) {
        struct address address = ADDRESS_V4(0, 0, 0, 0);
        memcpy(address.bytes + sizeof address.bytes - host.length, host.data, host.length);
        host_from_address(&address, &request->origin.host);
    } else if (!problem) {
        problem = host_parse(host, &request->origin.host);
    }
    return problem ? refuse(request, SOCKS_FAILED, problem) : end + 2;
}
