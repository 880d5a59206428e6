/* Declaring a secret, and referring to one by its name. */
#pragma once

#include "conf/loading/loader.h"

struct secret *secret_add(struct loader *loader, const char *name);
value_reader read_secret_name; /* struct secret * */
