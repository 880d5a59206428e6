#include "netpolicy/tools/toolbox.h"

#include "base/file.h"
#include "base/folder.h"
#include "conf/model/locations.h"
#include "netpolicy/mounts/covers.h"
#include "netpolicy/mounts/hidden.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <unistd.h>

enum {
    MOUNT_LIMIT = 512 /* root's launcher holds a descriptor for each */
};

void toolbox_open(struct toolbox *box, struct tools *tools) {
    const char *home = location_home(tools->arena);
    *box = (struct toolbox){.tools = tools,
                            .arena = tools->arena,
                            .home = home ? trace_path(tools->arena, home).end : NULL,
                            .top = open("/", O_PATH | O_CLOEXEC)};
}

void toolbox_close(struct toolbox *box) {
    struct tools *tools = box->tools;
    descriptor_close(&box->top);
    table_free(&box->seen);
    vector_each (path, &tools->settings->lists[SETTING_HIDDEN])
        vector_each (mount, &tools->mounts->tools)
            if (mount->kind != MOUNT_LINK)
                covers_add_resolved(box->arena, mount, *path, COVER_STAND_IN);
    exposure_drop_tools(box->arena, tools->mounts, tools->guarded, tools->notices);
    vector_each (mount, &tools->mounts->tools)
        vector_push(box->arena, &tools->mounts->planned, *mount);
}

bool toolbox_is_new(struct toolbox *box, const void *purpose, const char *path) {
    return table_add(&box->seen, purpose, slice_of(path), box);
}

static struct mount *find_holder(const mount_vector *mounts, const char *path) {
    vector_each (mount, mounts)
        if (path_below(mount->target, path))
            return mount;
    return NULL;
}

static bool is_in_users_source(const struct mounts *mounts, const char *path) {
    vector_each (mount, &mounts->user)
        if (path_below(mount->source, path))
            return true;
    return false;
}

bool toolbox_has(const struct toolbox *box, const char *path) {
    const struct mounts *mounts = box->tools->mounts;
    return find_holder(&mounts->system, path) || find_holder(&mounts->tools, path) ||
           is_in_users_source(mounts, path);
}

bool toolbox_is_shared(const struct toolbox *box, const char *folder) {
    static const char *const endings[] = {"/.local", "/.local/share", "/.config", "/.cache"};
    static const char *const tops[] = {"/",    "/etc", "/home", "/media", "/mnt", "/opt",
                                       "/run", "/srv", "/tmp",  "/usr",   "/var"};
    bool is_shared = box->home && path_below(folder, box->home);
    for (size_t i = 0; i < COUNT_OF(tops); i++)
        is_shared |= strcmp(folder, tops[i]) == 0;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        is_shared |= slice_ends_with(slice_of(folder), slice_of(endings[i]));
    return is_shared;
}

/* nvm, pyenv, Homebrew and a user's dotfiles are checkouts too, but in hidden folders. */
static bool is_in_checkout(const struct toolbox *box, const char *path) {
    for (; !toolbox_is_shared(box, path); path = path_parent(box->arena, path)) {
        const char *below_home = box->home ? path_below(box->home, path) : NULL;
        if (!strstr(below_home ? below_home : path, "/.") &&
            folder_has(AT_FDCWD, path_absolute(box->arena, path, ".git")))
            return true;
    }
    return false;
}

/* A project need not be a checkout, and its environment stays on the PATH after the user has left it. */
static bool is_in_environment(const struct toolbox *box, const char *path) {
    const char *folder = path_parent(box->arena, path);
    return slice_ends_with(slice_of(folder), SLICE("/node_modules/.bin")) ||
           folder_has(AT_FDCWD, path_absolute(box->arena, folder, "../pyvenv.cfg"));
}

bool toolbox_distrusts(const struct toolbox *box, const char *path) {
    const char *project = location_project();
    if ((project && path_below(project, path)) || is_in_users_source(box->tools->mounts, path))
        return true;
    return !find_holder(&box->tools->mounts->system, path) &&
           (is_in_environment(box, path) || is_in_checkout(box, path));
}

bool toolbox_distrusts_links(const struct toolbox *box, const struct trace *trace) {
    vector_each (link, &trace->links)
        if (toolbox_distrusts(box, *link))
            return true;
    return false;
}

static void forbid(struct toolbox *box, const char *path) {
    if (path)
        vector_push(box->arena, &box->forbidden, trace_path(box->arena, path).end);
}

/* The list is made when the first tool is found, since most of its paths cost several calls. */
static bool is_forbidden(struct toolbox *box, const char *path) {
    if (!box->forbidden.count) {
        forbid(box, location_launcher_state(box->arena));
        string_vector stores = hidden_credential_paths(box->arena);
        vector_each (store, &stores)
            forbid(box, *store);
    }
    vector_each (forbidden, &box->forbidden)
        if (path_below(*forbidden, path) || path_below(path, *forbidden))
            return true;
    vector_each (hidden, &box->tools->settings->lists[SETTING_HIDDEN])
        if (path_below(trace_path(box->arena, path_absolute(box->arena, NULL, *hidden)).end, path))
            return true;
    return false;
}

/* A user's mount would cover this one, or could not get its place in it. */
static bool is_in_the_way(const struct mounts *mounts, const struct mount *tool) {
    vector_each (mount, &mounts->user)
        if (path_below(mount->target, tool->target) ||
            (path_below(tool->target, mount->target) &&
             (tool->kind == MOUNT_LINK || strcmp(mount->source, mount->target) != 0)))
            return true;
    return path_below(tool->target, mounts->home) || path_below("/proc", tool->target) ||
           path_below("/dev", tool->target) || path_below("/sys", tool->target);
}

static void add_mount(struct toolbox *box, struct mount added) {
    mount_vector *mounts = &box->tools->mounts->tools;
    if (is_in_the_way(box->tools->mounts, &added))
        return;
    if (mounts->count == MOUNT_LIMIT) {
        if (toolbox_is_new(box, mounts, ""))
            notices_add(box->tools->notices, NOTICE_HIDDEN, added.target,
                        "this and later tools were left out, since your PATH needs more than %d mounts",
                        MOUNT_LIMIT);
        return;
    }
    /* What was mounted below it is no longer needed, but its covers are. */
    size_t kept = 0;
    vector_each (mount, mounts) {
        const char *below = path_below(added.target, mount->target);
        vector_each (cover, &mount->covers)
            if (below)
                covers_add(box->arena, &added,
                           (struct cover){.path = arena_format(box->arena, "%s%s", below, cover->path)});
        if (!below)
            mounts->items[kept++] = *mount;
    }
    mounts->count = kept;
    vector_push(box->arena, mounts, added);
}

void toolbox_add_link(struct toolbox *box, const char *place, const char *text) {
    if (!toolbox_has(box, place))
        add_mount(box, (struct mount){.kind = MOUNT_LINK, .source = text, .target = place, .tree = -1});
}

void toolbox_add(struct toolbox *box, const char *path) {
    if (toolbox_has(box, path) || is_forbidden(box, path))
        return;
    struct mount mount = {.kind = MOUNT_READ_ONLY, .source = path, .target = path, .tree = -1};
    /* The mount is later compared with this status, so a link that is swapped in leads nowhere. */
    AUTO_CLOSE int file = folder_open_below(box->top, path, O_PATH, 0);
    char text[PATH_MAX];
    ssize_t length = 0;
    if (fstat(file, &mount.status) < 0)
        return;
    if (S_ISLNK(mount.status.st_mode) && (length = readlinkat(file, "", text, sizeof text)) > 0)
        toolbox_add_link(box, path, arena_copy(box->arena, text, (size_t)length));
    else if (S_ISREG(mount.status.st_mode) ||
             (S_ISDIR(mount.status.st_mode) && !toolbox_is_shared(box, path)))
        add_mount(box, mount);
}

void toolbox_add_links(struct toolbox *box, const struct trace *trace) {
    vector_each (link, &trace->links) {
        /* Some systems link /home, which is a folder in the sandbox. */
        if (strcmp(*link, "/home") == 0 && box->home)
            toolbox_add_link(box, location_home(box->arena), box->home);
        else
            toolbox_add(box, *link);
    }
}

void toolbox_add_home_link(struct toolbox *box, const char *place, const char *text) {
    vector_push(box->arena, &box->tools->mounts->home_links,
                ((struct mount){.kind = MOUNT_LINK, .source = text, .target = place}));
}

bool toolbox_hide(struct toolbox *box, const char *path) {
    struct mount *mount = find_holder(&box->tools->mounts->tools, path);
    if (!mount || mount->kind == MOUNT_LINK || !toolbox_is_new(box, box->tools->mounts, path))
        return false;
    covers_add_resolved(box->arena, mount, path, COVER_STAND_IN);
    return true;
}

void toolbox_add_root(struct toolbox *box, const char *root) {
    bool is_mounted = false;
    vector_each (mount, &box->tools->mounts->tools)
        is_mounted |= path_below(root, mount->target) != NULL;
    vector_each (known, &box->tools->roots)
        is_mounted &= !path_below(*known, root);
    if (is_mounted)
        vector_push(box->arena, &box->tools->roots, root);
}

static void match(struct arena *arena, const char *folder, struct slice pattern, string_vector *found) {
    struct slice first = slice_take_until(&pattern, '/');
    const char *name = arena_copy(arena, first.data, first.length);
    entry_vector entries = {0};
    struct stat status;
    if (strpbrk(name, "*?["))
        folder_read_path(arena, folder, &entries); /* what cannot be read does not match */
    else if (lstat(path_absolute(arena, folder, name), &status) == 0)
        vector_push(arena, &entries, ((struct entry){.name = name, .type = IFTODT(status.st_mode)}));
    vector_each (entry, &entries) {
        if (fnmatch(name, entry->name, FNM_PERIOD) != 0)
            continue;
        const char *path = path_absolute(arena, folder, entry->name);
        if (!pattern.length)
            vector_push(arena, found, path);
        else if (entry->type == DT_DIR)
            match(arena, path, pattern, found);
    }
}

string_vector toolbox_match(const struct toolbox *box, const char *folder, const char *patterns) {
    string_vector found = {0};
    for (struct slice rest = slice_of(patterns), pattern; (pattern = slice_take_word(&rest, " ")).length;)
        match(box->arena, folder, pattern, &found);
    return found;
}

void toolbox_add_matches(struct toolbox *box, const char *folder, const char *patterns) {
    string_vector found = toolbox_match(box, folder, patterns);
    vector_each (path, &found)
        toolbox_add(box, *path);
}
