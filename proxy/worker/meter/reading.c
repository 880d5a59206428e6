#include "proxy/worker/meter/reading.h"

#include "base/memory.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    NESTING_LIMIT = 10000,
    DECODED_PIECE = 1024,
    AWS_CHECKSUM_SIZE = 4,
};

struct chunk_reading {
    struct places places;
    EVP_ENCODE_CTX *base64;
};

static void start_places(struct places *places, const struct place_table *table) {
    places->table = table;
    places->reader =
        (struct json_reader){.depth_limit = NESTING_LIMIT, .leniency = JSON_LONE_SURROGATES | JSON_ANY_BYTES};
}

void reading_start(struct reading *reading, enum model_api api, enum framing framing) {
    reading->api = api;
    reading->framing = framing;
    start_places(&reading->places, &tally_places[api]);
}

/* Returns whether the text is sound so far. */
static bool read_json(struct reading *reading, struct slice text, bool is_last) {
    for (struct found found; places_next(&reading->places, &text, is_last, &found);)
        tally_take(&reading->tally, &found);
    bool is_sound = !reading->places.reader.problem;
    if (is_last) {
        reading->tally.has_ended |= is_sound && reading->tally.is_last_event;
        places_restart(&reading->places);
    }
    return is_sound;
}

/* Server-sent events. Each line of data is one JSON text. */

/* Most events are a few words of the answer, and need not be parsed. All that matter have "usage", "Usage" or
 * "message" in them. */
static bool may_matter(struct slice event) {
    for (const char *found;
         (found = memchr(event.data, 'g', event.length));) { /* memmem() is slow to start */
        bool is_word = found - event.data >= 2 && found[-2] == 's' && found[-1] == 'a';
        event = slice_skip(event, (size_t)(found - event.data) + 1);
        if (is_word && slice_take_prefix(&event, SLICE("e")) &&
            !slice_take_prefix(&event, SLICE("\":null")) && !slice_take_prefix(&event, SLICE("\": null")))
            return true;
    }
    return false;
}

static void read_line_part(struct reading *reading, struct slice part, bool ends_line) {
    static const char prefix[] = "data:";
    for (; !reading->is_ignored && reading->position < strlen(prefix) && part.length;
         part = slice_skip(part, 1))
        reading->is_ignored = part.data[0] != prefix[reading->position++];
    if (reading->is_ignored || reading->position < strlen(prefix))
        return;
    bool is_whole = ends_line && !reading->places.reader.offset;
    if (is_whole && slice_equals(slice_trim(part), SLICE("[DONE]")))
        reading->tally.has_ended |= reading->api == API_CHAT;
    else if (!is_whole || may_matter(part) || !reading->tally.model[0])
        read_json(reading, part, ends_line);
}

static void read_events(struct reading *reading, struct slice data) {
    while (data.length) {
        const char *end = memchr(data.data, '\n', data.length);
        struct slice part = end ? slice_first(data, (size_t)(end - data.data)) : data;
        read_line_part(reading, part, end != NULL);
        data = slice_skip(data, part.length + (end != NULL));
        if (end) {
            reading->position = 0;
            reading->is_ignored = false;
        }
    }
}

/* AWS's event stream. A frame is its size, the size of its headers, a checksum, the headers, the payload and
 * another checksum. */

static void read_base64(struct reading *reading, struct slice text, bool is_last) {
    unsigned char plain[DECODED_PIECE];
    EVP_ENCODE_CTX *base64 = reading->chunk->base64;
    int size = 0;
    for (struct slice piece; (piece = slice_first(text, DECODED_PIECE)).length;
         text = slice_skip(text, piece.length)) {
        EVP_DecodeUpdate(base64, plain, &size, (const unsigned char *)piece.data, (int)piece.length);
        read_json(reading, (struct slice){(char *)plain, (size_t)size}, false);
    }
    if (!is_last)
        return;
    EVP_DecodeFinal(base64, plain, &size);
    read_json(reading, (struct slice){(char *)plain, (size_t)size}, true);
    EVP_DecodeInit(base64);
}

static void read_chunk(struct reading *reading, struct slice payload, bool is_last) {
    if (!reading->chunk) {
        reading->chunk = memory_new(sizeof *reading->chunk);
        reading->chunk->base64 = memory_require(EVP_ENCODE_CTX_new());
        EVP_DecodeInit(reading->chunk->base64);
        start_places(&reading->chunk->places, &tally_chunk_places);
    }
    for (struct found found; places_next(&reading->chunk->places, &payload, is_last, &found);)
        read_base64(reading, found.token.text, !found.token.is_partial);
    if (is_last)
        places_restart(&reading->chunk->places);
}

static uint64_t big_endian(const uint8_t *bytes) {
    return (uint64_t)bytes[0] << 24 | (uint64_t)bytes[1] << 16 | (uint64_t)bytes[2] << 8 | bytes[3];
}

static struct slice take_up_to(struct reading *reading, struct slice *data, uint64_t end) {
    struct slice taken = slice_first(*data, spend_difference(end, reading->position));
    *data = slice_skip(*data, taken.length);
    reading->position += taken.length;
    return taken;
}

static void read_frames(struct reading *reading, struct slice data) {
    while (data.length) {
        for (; reading->position < sizeof reading->prelude && data.length; data = slice_skip(data, 1))
            reading->prelude[reading->position++] = (uint8_t)data.data[0];
        if (reading->position < sizeof reading->prelude)
            return;
        uint64_t end = big_endian(reading->prelude);
        uint64_t payload_end = spend_difference(end, AWS_CHECKSUM_SIZE);
        take_up_to(reading, &data,
                   MIN(sizeof reading->prelude + big_endian(reading->prelude + 4), payload_end));
        struct slice payload = take_up_to(reading, &data, payload_end);
        if (payload.length && reading->api == API_INVOKE)
            read_chunk(reading, payload, reading->position == payload_end);
        else if (payload.length)
            read_json(reading, payload, reading->position == payload_end);
        take_up_to(reading, &data, end);
        if (reading->position >= end)
            reading->position = 0;
    }
}

/* Compatible servers get the Content-Type wrong, and the first byte leaves no doubt. */
static enum framing framing_of(char first) {
    if (first == '{' || first == '[')
        return FRAMING_JSON;
    return (unsigned char)first < 2 ? FRAMING_AWS : FRAMING_SSE;
}

void reading_feed(struct reading *reading, struct slice data) {
    for (; !reading->framing && data.length; data = slice_skip(data, !reading->framing))
        if (!slice_has(SLICE(" \t\r\n"), data.data[0]))
            reading->framing = framing_of(data.data[0]);
    if (reading->framing == FRAMING_JSON)
        read_json(reading, data, false);
    else if (reading->framing == FRAMING_SSE)
        read_events(reading, data);
    else if (reading->framing == FRAMING_AWS)
        read_frames(reading, data);
}

void reading_end(struct reading *reading) {
    bool has_no_last_event = reading->api == API_CHAT || reading->api == API_GEMINI;
    if (reading->framing == FRAMING_JSON) {
        reading->tally.is_whole = read_json(reading, SLICE(""), true);
    } else if (reading->framing == FRAMING_SSE) {
        read_events(reading, SLICE("\n"));
        reading->tally.is_whole = has_no_last_event;
    }
}

void reading_free(struct reading *reading) {
    places_restart(&reading->places);
    if (!reading->chunk)
        return;
    places_restart(&reading->chunk->places);
    EVP_ENCODE_CTX_free(reading->chunk->base64);
    free(reading->chunk);
    reading->chunk = NULL;
}
