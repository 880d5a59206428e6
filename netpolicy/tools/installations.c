#include "netpolicy/tools/installations.h"

#include "base/file.h"
#include "base/folder.h"
#include "certs/bundle.h"
#include "netpolicy/tools/managers.h"
#include "netpolicy/tools/private_files.h"
#include "netpolicy/tools/python.h"

#include <fcntl.h>
#include <fnmatch.h>

/* `etc`, `var`, `conda-meta` and files at the top are where npm, pip, conda and Homebrew keep settings. */
#define PREFIX_PARTS "bin sbin lib lib32 lib64 libexec include share "

enum {
    PACKAGE_DEPTH_LIMIT = 3
};

/* The lists are shell patterns, and all but `place` are relative to the installation. */
struct kind {
    const char *marker; /* one of these exists */
    const char *place;  /* the installation's own path matches this */
    const char *parts;
    const char *versions; /* each of these is an installation too */
    bool is_public;       /* as in /usr, the sandbox gets only what everyone may read */
    void (*finish)(struct toolbox *box, const char *root);
};

/* conda's libcurl trusts the bundle in its own prefix, and reads no variable. */
static void finish_conda(struct toolbox *box, const char *root) {
    toolbox_add_link(box, path_absolute(box->arena, root, "ssl/cacert.pem"), bundle_paths[0]);
    toolbox_add_link(box, path_absolute(box->arena, root, "ssl/cert.pem"), bundle_paths[0]);
}

static void finish_environment(struct toolbox *box, const char *root) {
    python_hide_own_activation(box, root);
    vector_push(box->arena, &box->environments, root);
}

/* Go unpacked at ~/go is its own GOPATH, where `src` has the user's projects under their hosts' names. */
static void finish_go(struct toolbox *box, const char *root) {
    string_vector hosts = toolbox_match(box, root, "src/*.*");
    struct stat status;
    vector_each (host, &hosts)
        if (lstat(*host, &status) == 0 && S_ISDIR(status.st_mode))
            private_file_hide(box, *host);
}

/* Before version 11, the programs are at the top. Each global package is a link. */
static void finish_pnpm(struct toolbox *box, const char *root) {
    string_vector entries = toolbox_match(box, root, "*");
    struct stat status;
    vector_each (entry, &entries)
        if (lstat(*entry, &status) == 0 && !S_ISDIR(status.st_mode) && (status.st_mode & 0111))
            toolbox_add(box, *entry);
    string_vector modules = toolbox_match(box, root, "global/*/node_modules global/v*/*/node_modules");
    vector_each (folder, &modules) {
        string_vector packages = toolbox_match(box, *folder, "* @*/*");
        vector_each (package, &packages)
            private_files_hide_at_top(box, trace_path(box->arena, *package).end);
    }
}

static bool is_closed_to_others(const char *path) {
    struct stat status;
    return lstat(path, &status) < 0 || !(status.st_mode & S_IROTH);
}

/* The kernel keeps root's sandbox from what is closed. An ordinary user's needs covers for the user's files.
 */
static void keep_to_public(struct toolbox *box, const char *root) {
    vector_each (mount, &box->tools->mounts->tools) {
        if (mount->kind == MOUNT_LINK || !path_below(root, mount->target))
            continue;
        mount->is_public = true;
        string_vector entries = toolbox_match(box, mount->target, "* .[!.]*");
        vector_each (entry, &entries)
            if (is_closed_to_others(*entry))
                private_file_hide(box, *entry);
    }
}

/* The first that fits counts. */
static const struct kind kinds[] = {
    {.marker = "pyvenv.cfg", .parts = PREFIX_PARTS "pyvenv.cfg", .finish = finish_environment},
    {.marker = "conda-meta",
     .parts = PREFIX_PARTS "condabin compiler_compat *-conda-linux-gnu go ssl/openssl.cnf etc/fonts",
     .finish = finish_conda},
    {.marker = "Cellar", .parts = PREFIX_PARTS "Cellar opt"},
    /* Version managers. The first is pyenv and its relatives. */
    {.marker = "libexec/*env-exec",
     .parts = "bin libexec shims plugins *env.d version",
     .versions = "versions/* versions/*/envs/*",
     .finish = managers_tell_pyenv},
    {.marker = "shims", .place = "*/.*env", .parts = "shims plugins version", .versions = "versions/*"},
    {.marker = "installs asdf.sh",
     .place = "*asdf",
     .parts = "bin lib shims plugins version.txt defaults",
     .versions = "installs/*/*",
     .finish = managers_tell_asdf},
    {.marker = "installs",
     .place = "*/mise",
     .parts = "shims plugins installs/.mise-installs.toml installs/*/.mise.backend*",
     .versions = "installs/*/*",
     .finish = managers_tell_mise},
    {.marker = "bin/volta-shim",
     .parts = "bin layout.v* tools/user tools/shared",
     .versions = "tools/image/*/* tools/image/packages/* tools/image/packages/@*/*",
     .finish = managers_tell_volta},
    /* Go, Java, and the runtimes and compilers that use an ordinary prefix. */
    {.marker = "pkg/tool/linux_*",
     .parts = "bin pkg/tool pkg/include pkg/linux_* src lib api misc go.env VERSION",
     .finish = finish_go},
    {.marker = "lib/modules lib/tools.jar",
     .parts = PREFIX_PARTS "jre jmods release conf/security conf/logging.properties"},
    {.marker = "include/node lib/node_modules/npm lib/python[23]*/os.py lib/ruby/gems lib/gcc lib/clang "
               "lib/rustlib",
     .parts = PREFIX_PARTS},
    {.place = "*/.claude/local", .parts = "claude node_modules package.json"},
    {.marker = "global",
     .place = "*/share/pnpm",
     .parts = "bin global .tools store/v*/links",
     .versions = "nodejs/*",
     .finish = finish_pnpm},
    /* Anything that sdkman, asdf or mise installed, and /opt. */
    {.place = "*sdkman/candidates/*/*", .parts = PREFIX_PARTS "boot conf/logging"},
    {.place = "*asdf/installs/*/*", .parts = PREFIX_PARTS},
    {.place = "*/mise/installs/*/*", .parts = PREFIX_PARTS},
    {.place = "/opt/*", .parts = PREFIX_PARTS "boot conf/logging", .is_public = true},
};

static bool fits(const struct toolbox *box, const struct kind *kind, const char *root) {
    /* A home folder may itself be below /opt. */
    const char *below_home = box->home ? path_below(box->home, root) : NULL;
    const char *place = below_home ? arena_format(box->arena, "~%s", below_home) : root;
    if ((kind->place && fnmatch(kind->place, place, 0) != 0) ||
        (kind->is_public && is_closed_to_others(root)))
        return false;
    return kind->marker ? toolbox_match(box, root, kind->marker).count > 0 : !toolbox_distrusts(box, root);
}

static void add_parts(struct toolbox *box, const char *root, const char *patterns, bool is_public) {
    string_vector parts = toolbox_match(box, root, patterns);
    vector_each (part, &parts) {
        if (toolbox_has(box, *part) || private_file_is_named(path_last_name(box->arena, *part)) ||
            (is_public && is_closed_to_others(*part)))
            continue;
        toolbox_add(box, *part);
        private_files_hide_near(box, *part);
    }
}

static void add_version(struct toolbox *box, const char *root);

/* A marker at the top of a project would show the project's own folders. /opt has clones of version managers.
 */
static bool is_a_project(const struct toolbox *box, const char *root) {
    return folder_has(AT_FDCWD, path_absolute(box->arena, root, ".git")) &&
           strcmp(path_parent(box->arena, root), "/opt") != 0 && toolbox_distrusts(box, root);
}

static bool add_if_known(struct toolbox *box, const char *root) {
    if (toolbox_is_shared(box, root) || !toolbox_is_new(box, kinds, root) || is_a_project(box, root))
        return false;
    const struct kind *kind = kinds;
    while (kind < kinds + COUNT_OF(kinds) && !fits(box, kind, root))
        kind++;
    if (kind == kinds + COUNT_OF(kinds))
        return false;
    add_parts(box, root, kind->parts, kind->is_public);
    if (kind->is_public)
        keep_to_public(box, root);
    toolbox_add_root(box, root);
    string_vector versions = toolbox_match(box, root, kind->versions);
    vector_each (version, &versions)
        add_version(box, *version);
    if (kind->finish)
        kind->finish(box, root);
    return true;
}

/* A version may be a link to another, a prefix or just a program, and either may be one folder down. */
static void add_version(struct toolbox *box, const char *root) {
    struct stat status = {0};
    if (lstat(root, &status) == 0 && S_ISLNK(status.st_mode))
        toolbox_add(box, root);
    if (!S_ISDIR(status.st_mode))
        return;
    if (!add_if_known(box, root))
        add_parts(box, root, PREFIX_PARTS, false);
    if (toolbox_has(box, path_absolute(box->arena, root, "bin")))
        return;
    string_vector entries = toolbox_match(box, root, "* */*");
    vector_each (entry, &entries) {
        if (toolbox_has(box, *entry) || lstat(*entry, &status) < 0)
            continue;
        if (S_ISREG(status.st_mode) && (status.st_mode & 0111))
            toolbox_add(box, *entry);
        else if (S_ISDIR(status.st_mode) && !strchr(path_below(root, *entry) + 1, '/'))
            add_if_known(box, *entry);
    }
}

/* The outermost folder of this name on the path, or NULL. */
static const char *find_outermost(struct arena *arena, const char *path, const char *name) {
    const char *found = NULL;
    for (; path[1]; path = path_parent(arena, path))
        found = strcmp(strrchr(path, '/') + 1, name) == 0 ? path : found;
    return found;
}

/* A package's dependencies may be hoisted to any node_modules above it. */
static void add_node_modules(struct toolbox *box, const char *folder) {
    if (!toolbox_is_new(box, kinds, folder))
        return;
    toolbox_add(box, folder);
    toolbox_add_root(box, folder);
    private_files_hide_near(box, folder);
}

static bool may_be_part(const char *path) {
    static const char *const names[] = {"/bin", "/sbin", "/condabin", "/shims", "/lib", "/libexec"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(strrchr(path, '/'), names[i]) == 0)
            return true;
    return false;
}

bool installation_add(struct toolbox *box, const char *path) {
    const char *cellar = find_outermost(box->arena, path, "Cellar");
    const char *modules = find_outermost(box->arena, path, "node_modules");
    if (cellar)
        add_if_known(box, path_parent(box->arena, cellar));
    else if (modules)
        add_node_modules(box, modules);
    /* pnpm and Claude Code have their programs at the top. */
    if (!toolbox_has(box, path))
        add_if_known(box, path_parent(box->arena, path));
    for (const char *part = path; part[1] && !toolbox_has(box, path); part = path_parent(box->arena, part))
        if (may_be_part(part))
            add_if_known(box, path_parent(box->arena, part));
    return toolbox_has(box, path);
}

/* As `npm link` leaves one, among its author's other files. */
static void add_linked_package(struct toolbox *box, const char *program) {
    const char *folder = path_parent(box->arena, program);
    for (size_t i = 0; i < PACKAGE_DEPTH_LIMIT && !toolbox_is_shared(box, folder); i++) {
        if (toolbox_match(box, folder, "package.json").count) {
            add_parts(box, folder, "package.json node_modules bin lib dist build src *.js *.cjs *.mjs",
                      false);
            string_vector own = toolbox_match(box, folder, "bin lib dist build src");
            vector_each (part, &own)
                private_files_hide_throughout(box, *part);
            return;
        }
        folder = path_parent(box->arena, folder);
    }
}

void installation_add_around(struct toolbox *box, const char *program, bool is_compiled) {
    const char *folder = path_parent(box->arena, program);
    const char *root = path_parent(box->arena, folder);
    const char *name = path_last_name(box->arena, program);
    if (!is_compiled) {
        add_linked_package(box, program);
        return;
    }
    if (toolbox_is_new(box, box, folder))
        toolbox_add_matches(box, folder, may_be_part(folder) ? "" : "lib*.so*");
    if (!may_be_part(folder) || toolbox_distrusts(box, root))
        return;
    if (toolbox_is_new(box, &box->seen, root))
        toolbox_add_matches(box, root, "lib/lib*.so* lib64/lib*.so*");
    /* In ~/.local/share, a folder with a program's name has the user's data. */
    if (!toolbox_is_shared(box, root) && slice_is_word(slice_of(name), "-_.+"))
        add_parts(box, root, arena_format(box->arena, "lib/%s* libexec/%s* share/%s*", name, name, name),
                  false);
}
