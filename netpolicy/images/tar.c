#include "netpolicy/images/tar.h"

#include <stdio.h>
#include <sys/param.h>

enum {
    BLOCK_SIZE = 512,
    EXTENDED_TYPE = 'x',
};

static const uint64_t LARGEST_PLAIN_NUMBER = 077777777777;
static const char zeros[BLOCK_SIZE];

struct header {
    char name[100], mode[8], user[8], group[8], size[12], time[12], checksum[8], type, link[100];
    char magic[TMAGLEN], version[TVERSLEN], unused[247];
};
_Static_assert(sizeof(struct header) == BLOCK_SIZE, "a header is one block");

/* A record starts with its own length, which counts those digits too. */
void tar_add_record(struct buffer *records, const char *key, struct slice value) {
    size_t rest = strlen(" =\n") + strlen(key) + value.length;
    size_t length = rest;
    while (length != rest + (size_t)snprintf(NULL, 0, "%zu", length))
        length++;
    buffer_append_format(records, "%zu %s=", length, key);
    buffer_append(records, value);
    buffer_append_byte(records, '\n');
}

static void set_number(char *field, size_t size, uint64_t number) {
    for (size_t i = size - 1; i-- > 0; number /= 8)
        field[i] = (char)('0' + number % 8);
}

static void add_block(struct buffer *out, const struct tar_entry *entry, uint64_t size) {
    struct header header = {
        .checksum = "       ", .type = entry->type, .magic = TMAGIC, .version = {'0', '0'}};
    memcpy(header.name, entry->path, strnlen(entry->path, sizeof header.name));
    if (entry->link)
        memcpy(header.link, entry->link, strnlen(entry->link, sizeof header.link));
    set_number(header.mode, sizeof header.mode, entry->status.st_mode & ALLPERMS);
    set_number(header.user, sizeof header.user, entry->status.st_uid);
    set_number(header.group, sizeof header.group, entry->status.st_gid);
    set_number(header.size, sizeof header.size, size);
    set_number(header.time, sizeof header.time, (uint64_t)MAX(entry->status.st_mtime, 0));
    header.checksum[sizeof header.checksum - 1] = ' ';
    uint64_t sum = 0;
    for (size_t i = 0; i < sizeof header; i++)
        sum += ((const unsigned char *)&header)[i];
    header.checksum[6] = 0;
    set_number(header.checksum, 7, sum);
    buffer_append(out, (struct slice){(const char *)&header, sizeof header});
}

void tar_add_header(struct buffer *out, const struct tar_entry *entry) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer records = {0};
    struct timespec time = entry->status.st_mtim;
    uint64_t size = entry->type == REGTYPE ? (uint64_t)entry->status.st_size : 0;
    tar_add_record(&records, "path", slice_of(entry->path));
    if (entry->link)
        tar_add_record(&records, "linkpath", slice_of(entry->link));
    if (size > LARGEST_PLAIN_NUMBER)
        tar_add_record(&records, "size", slice_of(arena_format(&arena, "%ld", entry->status.st_size)));
    if (time.tv_sec >= 0)
        tar_add_record(&records, "mtime",
                       slice_of(arena_format(&arena, "%ld.%09ld", time.tv_sec, time.tv_nsec)));
    buffer_append(&records, entry->records);
    add_block(out, &(struct tar_entry){EXTENDED_TYPE, "PaxHeader"}, buffer_length(&records));
    buffer_append(out, buffer_slice(&records));
    tar_add_padding(out, buffer_length(&records));
    add_block(out, entry, size);
}

void tar_add_padding(struct buffer *out, uint64_t size) {
    buffer_append(out, (struct slice){zeros, -size % BLOCK_SIZE});
}

void tar_add_end(struct buffer *out) {
    for (int i = 0; i < 2; i++)
        buffer_append(out, (struct slice){zeros, sizeof zeros});
}
