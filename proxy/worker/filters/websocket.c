/* The frames that an origin sends on a WebSocket (RFC 6455, 5). The reader takes them apart, so that the mask
 * sees each message as one text however it was fragmented, and the writer frames the result again. The
 * filters between the two must keep the length. Every whole message passes at once. */
#include "proxy/common/http/websocket_frame.h"
#include "proxy/worker/filters/openers.h"

enum {
    CONTROL_FRAME_LIMIT = 2 + 125,
};

struct writer {
    struct filter filter;
    uint8_t opcode;     /* of a message, until its first frame has gone */
    bool is_fragmented; /* the message's last frame has not begun */
    uint64_t owed;      /* bytes that the reader has passed on, and that have not arrived here */
};

struct reader {
    struct filter filter;
    struct writer *writer;
    uint8_t head[CONTROL_FRAME_LIMIT]; /* a header, or all of a control frame */
    uint8_t head_length;
    bool is_in_payload;
    uint64_t payload_left;
};

static void write_header(struct writer *writer, uint8_t final, uint64_t length) {
    uint8_t header[WEBSOCKET_HEADER_LIMIT];
    size_t size = websocket_write_header(header, final | writer->opcode, length);
    writer->opcode = 0;
    filter_pass(&writer->filter, (struct slice){(const char *)header, size}, false);
}

/* How much of a fragment the mask will let pass is not known at its start, so each piece becomes a fragment
 * of its own (RFC 6455, 5.4). */
static size_t write_payload(struct filter *filter, struct slice data, bool ends_message) {
    struct writer *writer = (struct writer *)filter;
    if (writer->is_fragmented)
        write_header(writer, 0, data.length);
    writer->owed -= data.length;
    filter_pass(filter, data, ends_message);
    return data.length;
}

static size_t head_size(const struct reader *reader) {
    if (reader->head_length < 2)
        return 2;
    return reader->head[0] & WEBSOCKET_CONTROL ? 2U + reader->head[1] : websocket_header_size(reader->head);
}

static const char *check_start(const struct reader *reader) {
    const uint8_t *head = reader->head;
    if ((head[0] & WEBSOCKET_RESERVED) || (head[1] & WEBSOCKET_MASKED))
        return "a WebSocket frame is compressed or masked";
    if (head[0] & WEBSOCKET_CONTROL)
        return head[1] >= WEBSOCKET_LENGTH_16 ? "a WebSocket control frame is too long" : NULL;
    return reader->writer->is_fragmented == ((head[0] & WEBSOCKET_OPCODE) != 0)
               ? "a WebSocket fragment is out of place"
               : NULL;
}

/* It may come between a message's fragments, so it goes round the filters that hold parts of that message. */
static void pass_control_frame(struct reader *reader, size_t size) {
    AUTO_ARENA struct arena arena = {0};
    struct slice frame = {(const char *)reader->head, size};
    struct filter *writer = &reader->writer->filter;
    filter_pass(writer, slice_first(frame, 2), false);
    filter_pass(writer, masker_cover(&writer->chain->masker, slice_skip(frame, 2), &arena), true);
}

static void begin_frame(struct reader *reader) {
    struct writer *writer = reader->writer;
    const uint8_t *head = reader->head;
    size_t size = reader->head_length;
    reader->head_length = 0;
    if (head[0] & WEBSOCKET_CONTROL) {
        pass_control_frame(reader, size);
        return;
    }
    reader->payload_left = websocket_payload_length(head);
    if (reader->payload_left > INT64_MAX) {
        filter_fail(&reader->filter, "a WebSocket frame's length is out of range");
        return;
    }
    reader->is_in_payload = true;
    writer->opcode |= head[0] & WEBSOCKET_OPCODE;
    writer->is_fragmented = !(head[0] & WEBSOCKET_FINAL);
    if (head[0] & WEBSOCKET_FINAL)
        write_header(writer, WEBSOCKET_FINAL, writer->owed + reader->payload_left);
}

static void read_head_byte(struct reader *reader, char byte) {
    reader->head[reader->head_length++] = (uint8_t)byte;
    const char *problem = reader->head_length == 2 ? check_start(reader) : NULL;
    if (problem)
        filter_fail(&reader->filter, problem);
    else if (reader->head_length == head_size(reader))
        begin_frame(reader);
}

static size_t read_payload(struct reader *reader, struct slice data) {
    struct slice piece = slice_first(data, reader->payload_left);
    reader->payload_left -= piece.length;
    reader->is_in_payload = reader->payload_left > 0;
    reader->writer->owed += piece.length;
    filter_pass(&reader->filter, piece, !reader->is_in_payload && !reader->writer->is_fragmented);
    return piece.length;
}

static size_t read_frames(struct filter *filter, struct slice data, bool unused) {
    struct reader *reader = (struct reader *)filter;
    for (size_t at = 0; at < data.length && !filter->chain->problem;) {
        if (!reader->is_in_payload)
            read_head_byte(reader, data.data[at++]);
        if (reader->is_in_payload)
            at += read_payload(reader, slice_skip(data, at));
    }
    return data.length;
}

static const char *check_end(const struct filter *filter) {
    const struct reader *reader = (const struct reader *)filter;
    return reader->is_in_payload || reader->writer->is_fragmented ? "its last WebSocket message ends early"
                                                                  : NULL;
}

static const struct filter_type reader_type = {
    .write = read_frames, .check_end = check_end, .free = filter_free};
static const struct filter_type writer_type = {.write = write_payload, .free = filter_free};

const char *websocket_reader_open(struct filter_chain *chain, struct message *head) {
    if (!chain->options.is_guarded || !head->opens_tunnel)
        return NULL;
    filter_new(chain, &reader_type, sizeof(struct reader));
    return fields_find(&head->fields, FIELD_WEBSOCKET_EXTENSIONS, NULL) ? "it uses a WebSocket extension"
                                                                        : NULL;
}

const char *websocket_writer_open(struct filter_chain *chain, struct message *head) {
    for (struct filter *filter = chain->first; filter; filter = filter->next)
        if (filter->type == &reader_type)
            ((struct reader *)filter)->writer = filter_new(chain, &writer_type, sizeof(struct writer));
    return NULL;
}
