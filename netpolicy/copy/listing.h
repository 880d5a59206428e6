/* The kept copies, as `netpolicy list` shows them. */
#pragma once

#include "base/json_writer.h"
#include "netpolicy/copy/review.h"

void listing_print(void);
/* The names of the copies of this folder that no sandbox is using. */
string_vector listing_find_idle(struct arena *arena, const char *folder);
/* Writes an array with an object for each copy. */
void listing_write_json(struct json_writer *json);
