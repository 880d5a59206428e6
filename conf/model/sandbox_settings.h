/* How a sandbox is to be built, as the policy's `sandbox` and the flags of `netpolicy run` both say it. */
#pragma once

#include "base/error.h"
#include "base/memory.h"
#include "base/slice.h"
#include "conf/model/spend.h"

#define UNLIMITED UINT64_MAX

enum setting_list {
    SETTING_READ_ONLY, /* PATH[:INSIDE] */
    SETTING_WRITABLE,
    SETTING_VARIABLES, /* NAME[=VALUE] */
    SETTING_HIDDEN,
    SETTING_HOME, /* only the last item counts */
    SETTING_COMMANDS,
    SETTING_COPIED,
    SETTING_IMAGE,            /* only the last item counts */
    SETTING_SSH,              /* [USER@]HOST[:PORT] */
    SETTING_SOCKETS,          /* PATH[:INSIDE] */
    SETTING_PROJECT_MOUNTS,   /* see project_mount_format() */
    SETTING_LAPSED_READ_ONLY, /* the `ro` paths of a project's policy that has changed since it was trusted */
    SETTING_LIST_COUNT,
};

/* The settings that are one number. For each, a smaller number is stricter. */
enum amount {
    AMOUNT_TIMEOUT, /* milliseconds */
    AMOUNT_MEMORY,
    AMOUNT_CPUS, /* thousandths */
    AMOUNT_PIDS,
    AMOUNT_OPEN_FILES,
    AMOUNT_TMP_SIZE,
    AMOUNT_MAX_OUTPUT,
    AMOUNT_NOEXEC,  /* NOEXEC_ON or NOEXEC_OFF */
    AMOUNT_RUNTIME, /* RUNTIME_GVISOR or RUNTIME_NATIVE */
    AMOUNT_IDLE,    /* milliseconds */
    AMOUNT_ROOT_SIZE,
    AMOUNT_MAX_TOKENS,
    AMOUNT_MAX_USD,      /* as in `struct spend` */
    AMOUNT_SIGN_COMMITS, /* SIGN_OFF, SIGN_IF_SET_UP or SIGN_ON */
    AMOUNT_TOOLS,        /* TOOLS_OFF or TOOLS_ON */
    AMOUNT_COUNT,
};

enum {
    NOEXEC_ON = 1,
    NOEXEC_OFF
};
enum {
    TOOLS_OFF = 1,
    TOOLS_ON
};
enum {
    RUNTIME_GVISOR = 1,
    RUNTIME_NATIVE
};

enum {
    SIGN_OFF = 1,
    /* On for a user whose git signs with SSH. What keeps it from working is a notice, not an error. As a
     * flag, it yields to whatever the policy says. */
    SIGN_IF_SET_UP,
    SIGN_ON
};

struct sandbox_settings {
    string_vector lists[SETTING_LIST_COUNT];
    uint64_t amounts[AMOUNT_COUNT]; /* 0 for one that is not set */
};

struct amount_info {
    const char *key; /* under `sandbox` in a policy */
    const char *flag;
    bool (*parse)(struct slice text, uint64_t *amount);
    uint64_t least;       /* the smallest value allowed */
    const char *expected; /* describes a valid value, for errors */
};

extern const struct amount_info amount_infos[AMOUNT_COUNT];

bool amount_parse(enum amount which, const char *text, uint64_t *amount, struct error *error);

/* The budget of a sandbox whose flags, which may be UNLIMITED, override these settings. */
struct spend sandbox_budget(const struct sandbox_settings *settings, struct spend flags);

/* A project's mounts are kept apart, since they give way to the user's. Each item also names the list that it
 * stands for. project_mount_parse() returns the path. */
const char *project_mount_format(struct arena *arena, enum setting_list list, const char *path);
const char *project_mount_parse(const char *item, enum setting_list *list);
