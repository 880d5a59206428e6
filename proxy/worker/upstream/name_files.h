/* The text of resolv.conf(5) and hosts(5). Like libc, these skip what they do not understand. */
#pragma once

#include "base/address.h"

struct resolv_conf {
    string_vector servers; /* as they were written */
    string_vector domains;
    int ndots;
    bool rotates;
    bool uses_tcp;
    bool uses_edns;
};

typedef VECTOR(struct address) address_vector;

struct resolv_conf resolv_conf_parse(struct arena *arena, struct slice text);
/* In a pod, takes from the search list what could turn this name into that of a Service that nobody meant. */
void resolv_conf_narrow_search(struct resolv_conf *settings, struct slice name);
/* The address of each line that has the name. */
address_vector hosts_find(struct arena *arena, struct slice text, struct slice name);
