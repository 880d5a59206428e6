/* Calls to the API server, from a pod and as its service account. */
#pragma once

#include "base/error.h"

#include <jansson.h>

/* Sends `patch`, if there is one, as a JSON merge patch, and takes its reference. Returns the reply's object,
 * or NULL on error. What a DELETE does not find counts as deleted. */
json_t *kubernetes_call(const char *method, const char *path, json_t *patch, struct error *error);
