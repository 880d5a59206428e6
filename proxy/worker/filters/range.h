/* Ranges from a host with a secret. Two of them could each show half of it, which no search would find. So
 * the origin is asked for a margin on both sides, and the reply is trimmed after it has been masked. */
#pragma once

#include "proxy/common/http/message.h"

/* For the chain's options. NULL if the request names no range. */
struct byte_range *byte_range_new(const struct message *request, size_t longest_secret);
/* The Range to send to the origin. It is empty if the client's goes as it came, or if `range` is NULL. */
struct slice byte_range_widened(const struct byte_range *range);
