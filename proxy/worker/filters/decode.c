/* Undoes a Content-Encoding that the origin applied on the way out, since it could hide a secret. */
#include "proxy/worker/filters/inflate.h"
#include "proxy/worker/filters/openers.h"

#include <stdlib.h>

enum {
    INFLATER_SIZE = 40 * 1024 /* zlib's window and tables */
};

struct decoder {
    struct filter filter;
    z_stream inflater; /* not started for a reply without a body */
    bool is_in_member; /* a gzip file may have several */
};

/* A few bytes can inflate to any size, so this makes one piece and lets the caller check for congestion. It
 * goes on only while zlib has output left for input that it has already taken. */
static size_t decode(struct filter *filter, struct slice data, bool ends_message) {
    struct decoder *decoder = (struct decoder *)filter;
    z_stream *inflater = &decoder->inflater;
    char plain[INFLATE_PIECE_SIZE];
    inflater->next_in = (const Bytef *)data.data;
    inflater->avail_in = (uInt)data.length;
    decoder->is_in_member |= data.length > 0;
    do {
        inflater->next_out = (Bytef *)plain;
        inflater->avail_out = sizeof plain;
        int result = inflate(inflater, Z_SYNC_FLUSH);
        if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
            filter_fail(filter, "its compressed body is damaged");
        filter_pass(filter, (struct slice){plain, sizeof plain - inflater->avail_out}, false);
        if (result == Z_STREAM_END) {
            inflateReset(inflater);
            decoder->is_in_member = false;
        }
    } while (!inflater->avail_in && !inflater->avail_out && !filter->chain->problem);
    return data.length - inflater->avail_in;
}

static const char *check_end(const struct filter *filter) {
    return ((const struct decoder *)filter)->is_in_member ? "its compressed body ends early" : NULL;
}

static bool keep_field(const struct filter *filter, struct field *field) {
    return field->kind != FIELD_CONTENT_ENCODING && !field_is_body_checksum(field->name) &&
           !field_is_file_checksum(field->name);
}

static void free_decoder(struct filter *filter) {
    inflateEnd(&((struct decoder *)filter)->inflater);
    free(filter);
}

static const char *find_obstacle(const struct message *head, enum encoding encoding) {
    if (encoding != ENCODING_COMPRESSED)
        return "it is neither gzip nor deflate, or is encoded twice";
    if (head->status == 206)
        return "it is a part of a compressed body";
    return message_is_grpc(head) ? "it is gRPC, with a Content-Encoding" : NULL;
}

const char *decode_filter_open(struct filter_chain *chain, struct message *head) {
    static const struct filter_type type = {
        .write = decode, .check_end = check_end, .keep_field = keep_field, .free = free_decoder};
    if (!chain->options.is_guarded || head->opens_tunnel)
        return NULL;
    enum encoding encoding = encoding_of(head, chain->options.clues);
    if (encoding == ENCODING_NONE || (encoding == ENCODING_STORED && !chain->options.listed_tools))
        return NULL;
    chain->rewrites_body = true;
    const char *obstacle = head->has_body ? find_obstacle(head, encoding) : NULL;
    if (obstacle || encoding != ENCODING_COMPRESSED)
        return obstacle;
    struct decoder *decoder = filter_new(chain, &type, sizeof *decoder);
    if (head->has_body) {
        inflate_start(&decoder->inflater);
        share_keep(chain->share, INFLATER_SIZE);
    }
    return NULL;
}
