#include "ssh/permits.h"

#include "ssh/wire.h"

#define PARTS_OF(login)                                                                     \
    {                                                                                       \
        &(login).url, &(login).principal, &(login).user, &(login).keys, &(login).host_keys, \
            &(login).authorities, &(login).revoked                                          \
    }

void ssh_permits_pack(const struct ssh_permits *permits, struct buffer *out) {
    ssh_append_string(out, permits->signing_key);
    vector_each (login, &permits->logins) {
        const struct slice *parts[] = PARTS_OF(*login);
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            ssh_append_string(out, *parts[i]);
    }
}

bool ssh_permits_unpack(struct arena *arena, struct slice packed, struct ssh_permits *permits) {
    struct ssh_reader reader = {packed};
    *permits = (struct ssh_permits){.signing_key = ssh_take_string(&reader)};
    while (ssh_has_more(&reader)) {
        struct ssh_login login;
        struct slice *parts[] = PARTS_OF(login);
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            *parts[i] = ssh_take_string(&reader);
        vector_push(arena, &permits->logins, login);
    }
    return ssh_is_whole(&reader);
}
