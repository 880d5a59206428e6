/* The Content-Encoding of a reply from a host with a secret. One that the origin applied on the way out could
 * hide an echo, so we undo it. One that was stored with a file is part of that file, as an archive's is. */
#pragma once

#include "proxy/common/http/message.h"

enum encoding {
    ENCODING_NONE,
    ENCODING_STORED,
    ENCODING_COMPRESSED, /* gzip or deflate */
    ENCODING_UNREADABLE,
};

struct encoding_clues {
    bool was_offered_gzip;
    bool is_from_s3;
};

bool encoding_accepts_gzip(const struct message *request);
enum encoding encoding_of(const struct message *reply, struct encoding_clues clues);
/* Whether it takes a request that offers no encoding to get this reply right. */
bool encoding_is_in_doubt(const struct message *reply, struct encoding_clues clues);

/* Decoding makes both kinds wrong, and trimming the first. */
bool field_is_body_checksum(struct slice name);
bool field_is_file_checksum(struct slice name);
