/* What a copy held when it was made, or when it was last accepted from: its files and its refs. */
#pragma once

#include "netpolicy/copy/copy.h"
#include "netpolicy/copy/encoding.h"

#define MANIFEST "manifest"
#define MANIFEST_DRAFT "manifest.new"

bool manifest_write(struct copy *copy, const char *name, bool is_durable, struct error *error);
bool manifest_read(struct copy *copy, struct error *error);

void manifest_put_stamp(struct buffer *out, const struct stamp *stamp);
struct stamp manifest_take_stamp(struct decoder *decoder);
/* A path in one of the copy's folders. */
const char *manifest_take_path(const struct copy *copy, struct decoder *decoder);
