/* How many tokens lie behind each recent reply of the Responses API, so that a call that continues one need
 * not reserve a whole context. All loops share this. */
#pragma once

#include "base/url.h"

void history_note(const struct host *host, const char *id, uint64_t tokens);
uint64_t history_tokens(const struct host *host, const char *id); /* 0 if it is not known */
