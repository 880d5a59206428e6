#include "netpolicy/oci/capabilities.h"

#include "netpolicy/oci/document.h"

static const char *const sets[] = {"bounding", "effective", "inheritable", "permitted", "ambient"};

/* Any other is refused, so that one which a later kernel adds is too. */
static const char *harmless[] = {
    "AUDIT_WRITE",      "BLOCK_SUSPEND", "CHOWN",        "DAC_OVERRIDE", "FOWNER",          "FSETID",
    "IPC_LOCK",         "IPC_OWNER",     "KILL",         "LEASE",        "LINUX_IMMUTABLE", "MKNOD",
    "NET_BIND_SERVICE", "SETFCAP",       "SETGID",       "SETPCAP",      "SETUID",          "SYS_CHROOT",
    "SYS_NICE",         "SYS_PTRACE",    "SYS_RESOURCE", "WAKE_ALARM",
};

static const char *short_name(struct arena *arena, const char *capability) {
    struct slice name = slice_of(capability);
    slice_take_prefix_any_case(&name, SLICE("CAP_"));
    char *upper = arena_copy(arena, name.data, name.length);
    ascii_make_upper(upper, name.length);
    return upper;
}

static bool refuse(struct arena *arena, const string_vector *refused, struct error *error) {
    if (strings_have(refused, "SYS_ADMIN") && strings_have(refused, "NET_ADMIN") &&
        strings_have(refused, "SYS_MODULE"))
        return fail(error, "a privileged container is refused, since it could remove its firewall; "
                           "leave out --privileged");
    return fail(error, "the capability %s is refused, since it gives a way round the container's firewall",
                strings_join(arena, refused, ", "));
}

bool capabilities_restrict(struct arena *arena, struct value *process, const string_vector *asked,
                           struct error *error) {
    struct value *capabilities = value_get(process, "capabilities");
    string_vector refused = {0};
    vector_each (capability, asked)
        if (!refused.count && strcmp(short_name(arena, *capability), "NET_RAW") == 0)
            vector_push(arena, &refused, "NET_RAW");
    for (size_t i = 0; i < COUNT_OF(sets) && capabilities && capabilities->kind == VALUE_MAP; i++) {
        string_vector given = document_texts(arena, capabilities, sets[i]);
        string_vector kept = {0};
        vector_each (capability, &given) {
            const char *name = short_name(arena, *capability);
            if (strings_have(&(string_vector){harmless, COUNT_OF(harmless)}, name))
                vector_push(arena, &kept, *capability);
            else if (strcmp(name, "NET_RAW") != 0 && !strings_have(&refused, name))
                vector_push(arena, &refused, name);
        }
        document_put_texts(arena, capabilities, sets[i], &kept);
    }
    return !refused.count || refuse(arena, &refused, error);
}
