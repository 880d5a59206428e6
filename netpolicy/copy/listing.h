/* The kept copies, as `netpolicy list` shows them. */
#pragma once

#include "base/json_writer.h"
#include "netpolicy/copy/review.h"

void listing_print(void);
/* Writes an array with an object for each copy. */
void listing_write_json(struct json_writer *json);
