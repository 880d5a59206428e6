#include "proxy/worker/ingress/dns_message.h"

#include "base/sandbox_network.h"

enum {
    FLAG_ANSWER = 0x80,
    FLAG_OPCODE = 0x78,
    FLAG_AUTHORITATIVE = 0x04,
    FLAG_RECURSION_DESIRED = 0x01,
    FLAG_RECURSION_AVAILABLE = 0x80,
    LABEL_LIMIT = 63, /* larger lengths are compression pointers, which no question needs */
    NAME_POINTER = 0xc000,
    CLASS_INTERNET = 1,
    TIME_TO_LIVE = 60,
};

static unsigned read_16(const char *bytes) {
    return (unsigned)(uint8_t)bytes[0] << 8 | (uint8_t)bytes[1];
}

bool dns_is_query(struct slice packet) {
    return packet.length >= DNS_HEADER_SIZE && !(packet.data[2] & FLAG_ANSWER);
}

bool dns_parse_question(struct slice packet, struct dns_question *question) {
    if ((packet.data[2] & FLAG_OPCODE) || read_16(packet.data + 4) != 1)
        return false;
    struct slice rest = slice_skip(packet, DNS_HEADER_SIZE);
    question->name_length = 0;
    while (rest.length && rest.data[0]) {
        size_t length = (uint8_t)rest.data[0];
        if (length > LABEL_LIMIT || length >= rest.length ||
            question->name_length + length + 1 >= DNS_NAME_LIMIT)
            return false;
        if (question->name_length)
            question->name[question->name_length++] = '.';
        for (size_t i = 1; i <= length; i++)
            question->name[question->name_length++] = (char)(rest.data[i] == '.' ? 0 : rest.data[i]);
        rest = slice_skip(rest, length + 1);
    }
    if (rest.length < 5 || read_16(rest.data + 3) != CLASS_INTERNET)
        return false;
    question->type = read_16(rest.data + 1);
    question->size = packet.length - rest.length + 5;
    return true;
}

size_t dns_write_answer(struct slice packet, const struct dns_question *question, enum dns_result result,
                        const struct address *address, uint8_t answer[DNS_ANSWER_SIZE_LIMIT]) {
    size_t size = question ? question->size : DNS_HEADER_SIZE;
    memmove(answer, packet.data, size);
    answer[2] = (answer[2] & (FLAG_OPCODE | FLAG_RECURSION_DESIRED)) | FLAG_ANSWER | FLAG_AUTHORITATIVE;
    answer[3] = (uint8_t)(FLAG_RECURSION_AVAILABLE | result);
    memset(answer + 4, 0, DNS_HEADER_SIZE - 4);
    answer[5] = question != NULL;
    if (!address)
        return size;
    struct slice bytes = address_wire_bytes(address);
    const uint16_t record[] = {
        htons(NAME_POINTER | DNS_HEADER_SIZE), /* to the question's */
        htons(address_is_v4(address) ? DNS_TYPE_A : DNS_TYPE_AAAA),
        htons(CLASS_INTERNET),
        0,
        htons(TIME_TO_LIVE),
        htons((uint16_t)bytes.length),
    };
    answer[7] = 1;
    memcpy(mempcpy(answer + size, record, sizeof record), bytes.data, bytes.length);
    return size + sizeof record + bytes.length;
}
