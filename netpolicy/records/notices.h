/* What was hidden from a sandbox, refused it or set aside, for its caller to read when it ends. */
#pragma once

#include "base/buffer.h"
#include "base/json_writer.h"
#include "base/table.h"

enum notice_kind {
    NOTICE_HIDDEN,    /* the sandbox was not shown it */
    NOTICE_READ_ONLY, /* it could not change it */
    NOTICE_REFUSED,   /* a change that it tried was not made on the host */
    NOTICE_SET_ASIDE,
    NOTICE_CHANGED, /* it was made, and is worth a look */
    NOTICE_FAILED,  /* a guard could not do its work */
    NOTICE_IGNORED, /* a policy, or a part of one, was not used */
    NOTICE_KIND_COUNT,
};

struct notice {
    enum notice_kind kind;
    const char *path; /* on the host */
    const char *text; /* it is printed after the path and a colon */
};

/* A zeroed list is empty. */
struct notices {
    struct arena arena;
    struct table seen;
    VECTOR(struct notice) items;
    size_t counts[NOTICE_KIND_COUNT];
};

/* Repeats are dropped. Past a limit for each kind, they are only counted. */
void notices_add(struct notices *notices, enum notice_kind kind, const char *path, const char *format, ...)
    PRINTF_LIKE(4);
void notices_keep_only(struct notices *notices, enum notice_kind kind);
/* Notices that differ only in their path share a line. */
void notices_print(const struct notices *notices);
void notices_write_json(struct json_writer *json, const struct notices *notices);
void notices_free(struct notices *notices);
