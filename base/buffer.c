#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/secret_memory.h"

enum {
    SMALLEST_CAPACITY = 1000 /* small enough for malloc to serve from its per-thread cache */
};

void buffer_grow(struct buffer *buffer, size_t room) {
    struct slice content = buffer_slice(buffer);
    size_t needed = content.length + room;
    /* The content moves to the front only if at least as much was consumed, so that the total cost of moving
     * stays linear in a long-lived queue. */
    if (buffer->memory && needed <= buffer->capacity && content.length <= buffer->start) {
        memmove(buffer->memory, content.data, content.length);
    } else {
        size_t capacity = needed + content.length;
        capacity = capacity < SMALLEST_CAPACITY && !buffer->is_secret ? SMALLEST_CAPACITY : capacity;
        char *memory = buffer->is_secret ? secret_memory_new(&capacity) : memory_resize(NULL, capacity);
        memcpy(memory, content.data, content.length);
        buffer_free(buffer);
        buffer->memory = memory;
        buffer->capacity = capacity;
    }
    buffer->start = 0;
    buffer->end = content.length;
}

void buffer_append_number(struct buffer *buffer, uint64_t number, unsigned base) {
    char digits[20];
    size_t start = sizeof digits;
    do {
        uint64_t rest = base == 16 ? number / 16 : number / 10;
        digits[--start] = "0123456789abcdef"[number - rest * base];
        number = rest;
    } while (number);
    buffer_append(buffer, (struct slice){digits + start, sizeof digits - start});
}

void buffer_append_format(struct buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length <= 0)
        return;
    va_start(arguments, format);
    vsnprintf(buffer_reserve(buffer, (size_t)length + 1), (size_t)length + 1, format, arguments);
    va_end(arguments);
    buffer_commit(buffer, (size_t)length);
}

static char *put_hex(char *out, char byte) {
    *out++ = "0123456789ABCDEF"[(unsigned char)byte >> 4];
    *out++ = "0123456789ABCDEF"[byte & 15];
    return out;
}

void buffer_append_percent_encoded(struct buffer *buffer, struct slice text, const char *punctuation) {
    char *start = buffer_reserve(buffer, 3 * text.length);
    char *out = start;
    for (size_t i = 0; i < text.length; i++) {
        char byte = text.data[i];
        if (ascii_is_alphanumeric(byte) || (byte && strchr(punctuation, byte))) {
            *out++ = byte;
        } else {
            *out++ = '%';
            out = put_hex(out, byte);
        }
    }
    buffer_commit(buffer, (size_t)(out - start));
}

void buffer_append_shell_word(struct buffer *buffer, struct slice text) {
    if (slice_is_word(text, "/._-:@%+=,")) {
        buffer_append(buffer, text);
        return;
    }
    buffer_append_byte(buffer, '\'');
    for (size_t i = 0; i < text.length; i++)
        buffer_append(buffer, text.data[i] == '\'' ? SLICE("'\\''") : (struct slice){text.data + i, 1});
    buffer_append_byte(buffer, '\'');
}

bool buffer_append_replacing(struct buffer *buffer, struct slice text, struct slice found,
                             struct slice replacement) {
    bool has_replaced = false;
    for (const char *at; text.length && (at = memmem(text.data, text.length, found.data, found.length));) {
        size_t before = (size_t)(at - text.data);
        buffer_append(buffer, slice_first(text, before));
        buffer_append(buffer, replacement);
        text = slice_skip(text, before + found.length);
        has_replaced = true;
    }
    if (has_replaced)
        buffer_append(buffer, text);
    return has_replaced;
}

const char *buffer_string(struct buffer *buffer) {
    *buffer_reserve(buffer, 1) = 0;
    return buffer_slice(buffer).data;
}

void buffer_free(struct buffer *buffer) {
    if (!buffer->memory)
        return;
    if (buffer->is_secret)
        secret_memory_free(buffer->memory, buffer->capacity);
    else
        free(buffer->memory);
    *buffer = (struct buffer){.is_secret = buffer->is_secret};
}

void buffer_free_if_empty(struct buffer *buffer) {
    if (!buffer_length(buffer))
        buffer_free(buffer);
}

static const char base64_digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";

void buffer_append_from_base64(struct buffer *buffer, struct slice text) {
    unsigned bits = 0;
    unsigned bit_count = 0;
    for (size_t i = 0; i < text.length; i++) {
        char byte = text.data[i];
        const char *digit = memchr(base64_digits, byte == '-' ? '+' : byte == '_' ? '/' : byte, 64);
        if (!digit)
            continue;
        bits = (bits & 0xff) << 6 | (unsigned)(digit - base64_digits);
        bit_count += 6;
        if (bit_count >= 8) {
            bit_count -= 8;
            buffer_append_byte(buffer, (char)(bits >> bit_count));
        }
    }
}

void buffer_append_base64(struct buffer *buffer, struct slice bytes) {
    size_t size = (bytes.length + 2) / 3 * 4;
    char *out = buffer_reserve(buffer, size);
    for (size_t start = 0; start < bytes.length; start += 3) {
        size_t left = bytes.length - start;
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (i < left ? (uint8_t)bytes.data[start + i] : 0);
        for (size_t i = 0; i < 4; i++)
            *out++ = base64_digits[i <= left ? group >> (18 - 6 * i) & 63 : 64];
    }
    buffer_commit(buffer, size);
}

void buffer_append_base64url(struct buffer *buffer, struct slice bytes) {
    size_t start = buffer_length(buffer);
    buffer_append_base64(buffer, bytes);
    buffer->end -= (3 - bytes.length % 3) % 3;
    for (char *digit = buffer->memory + buffer->start + start; digit < buffer->memory + buffer->end; digit++)
        if (*digit == '+' || *digit == '/')
            *digit = *digit == '+' ? '-' : '_';
}
