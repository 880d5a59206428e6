/* Everything that a sandbox is built from: the caller's flags, and the spec that its proxy sends. */
#pragma once

#include "conf/model/policy.h"
#include "netpolicy/guards/facts.h"
#include "netpolicy/limits/cgroup.h"
#include "netpolicy/sandbox/notices.h"
#include "netpolicy/sandbox/streams.h"

#include <sys/stat.h>

#define SANDBOX_USER "sandbox"
#define SANDBOX_HOME "/home/sandbox"
#define SANDBOX_WORKSPACE "/workspace"
#define SANDBOX_INIT "/.netpolicy"
#define SANDBOX_GIT_SETTINGS "/etc/gitconfig"
#define FUSE_DEVICE "/dev/fuse"
#define SANDBOX_JAVA_STORE "/etc/ssl/certs/java/cacerts" /* where Debian's Java looks */

struct control_message;

struct programs {
    const char *launcher;
    const char *proxy;
};

struct guarded_path {
    const char *path;
    const char *what;
    bool may_be_read;
};

struct sandbox_spec {
    struct sandbox_settings wishes;
    string_vector placeholders; /* NAME=VALUE */
    string_vector secret_variables;
    VECTOR(struct guarded_path) guarded;
    made_file_vector files;
    port_vector host_ports;
};

enum mount_kind {
    MOUNT_SYSTEM, /* read-only */
    MOUNT_DEVICE,
    MOUNT_LINK, /* no mount: `source` is the text of a symbolic link */
    MOUNT_READ_ONLY,
    MOUNT_WRITABLE,
};

/* Of two at one path, the earlier kind counts. */
enum cover_kind {
    COVER_STAND_IN, /* of the same type; empty, or with `content` */
    COVER_GATE_GIT,
    COVER_GATE_SETTINGS,
    COVER_READ_ONLY,
    COVER_OPENING, /* the real folder, in front of the gate around it */
    COVER_PIN,     /* it only cannot be renamed or removed */
};

/* Paths are below the mount: "" or "/a/b". */
struct cover {
    enum cover_kind kind;
    const char *path;
    struct slice content; /* of a stand-in */
    unsigned gate_number;
    bool is_tracked; /* it stands in for a file in git's index, and `content` is what is committed */
    bool is_git_settings;
    bool is_obeyed;   /* git on the host runs or obeys what is there */
    bool needs_place; /* if it is missing, a placeholder is made */
    bool may_move;    /* else the folders above it are pinned, lest they be renamed and made anew */
    bool may_remove;
};

static inline bool cover_is_gate(const struct cover *cover) {
    return cover->kind == COVER_GATE_GIT || cover->kind == COVER_GATE_SETTINGS;
}

struct mount {
    enum mount_kind kind;
    const char *source;
    const char *target;
    const char *given_path; /* for the user's mounts: absolute, with its links unresolved */
    struct stat status;
    int tree;        /* a detached copy of the source, once it is opened; else -1 */
    int gate;        /* a socket to its gate; 0 if it has none */
    int gate_device; /* in the sandbox's first process */
    bool is_implied; /* the mount around it shows the same file, so it is not attached */
    bool is_home;
    bool is_copied; /* it is planned and surveyed as read-only, and then copies_open() swaps in the copy */
    VECTOR(struct cover) covers; /* outer ones first */
};

typedef VECTOR(struct mount) mount_vector;

/* A program of which a later folder of the PATH has another. */
struct namesake {
    const char *name;
    const char *next_place; /* that folder */
    const char *complaint;  /* if it cannot start in the sandbox */
};

struct path_folder {
    const char *path;       /* on the host; NULL for one that only the sandbox has */
    const char *place;      /* NULL if it is not mounted */
    const char *stubs;      /* or NULL */
    const char *toolchains; /* that its programs need and the sandbox lacks; or NULL */
    VECTOR(struct namesake) namesakes;
};

struct plan {
    struct arena *arena;
    bool is_started_by_root;
    bool has_own_network;
    struct programs programs;
    const char *id;
    struct sandbox_settings settings; /* the spec and the flags together */
    mount_vector system_mounts;
    mount_vector user_mounts;    /* outer ones first */
    mount_vector planned_mounts; /* both, before copies and the like take their places */
    string_vector environment;   /* PATH joins it when the files are built */
    made_file_vector files;      /* with distinct paths */
    port_vector host_ports;
    port_vector published; /* the ports inside */
    VECTOR(struct path_folder) path_folders;
    const char *search_path;
    const char *working_directory;
    char **command;
    struct timespec start_time; /* of the command; zero until then */
    struct streams streams;
    bool has_terminal;
    mode_t umask; /* the caller's */
    struct cgroup cgroup;
    struct notices *notices;
    fact_vector facts;
    string_vector global_git_paths; /* those that git obeys in every repository */
    string_vector unaddable;        /* paths below a checkout that git in the sandbox is to ignore */
    bool has_fuse;
    bool has_repository;
    bool has_removable_covers;
    int packaged;          /* holds the copies of the packages' settings; or -1 */
    int watcher;           /* a socket to it; 0 if there is none */
    struct copies *copies; /* or NULL */
};

/* Asks the proxy, and reads up to the end of the spec. Its CONTROL_TRUST follows later. */
bool spec_receive(int proxy, const char *profile, const char *network, struct arena *arena,
                  struct sandbox_spec *spec, struct error *error);
/* False if the term is of another kind. */
bool spec_read_guarded_path(struct arena *arena, const struct control_message *term,
                            struct guarded_path *guarded);
/* Adds the text to the file with this path, or to a new one. */
void files_add(struct arena *arena, made_file_vector *files, const char *path, struct slice text);
/* In this order. On a shared proxy, flags can make its spec only stricter. */
bool plan_settings(struct plan *plan, const struct sandbox_spec *spec, const struct sandbox_settings *flags,
                   bool is_shared, struct error *error);
/* Fails if the sandbox would see anything that it must not. */
bool plan_mounts(struct plan *plan, const struct sandbox_spec *spec, struct error *error);
bool plan_environment(struct plan *plan, const struct sandbox_spec *spec, struct error *error);
void plan_finish_environment(struct plan *plan);

static inline bool plan_uses_gvisor(const struct plan *plan) {
    return plan->settings.amounts[AMOUNT_RUNTIME] == RUNTIME_GVISOR;
}
