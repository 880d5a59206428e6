#include "netpolicy/rootfs/root.h"

#include "base/file.h"
#include "base/folder.h"
#include "certs/bundle.h"
#include "netpolicy/limits/limits.h"
#include "netpolicy/mounts/covers.h"
#include "netpolicy/network/name_service.h"
#include "netpolicy/rootfs/conda.h"
#include "netpolicy/rootfs/home_files.h"
#include "netpolicy/rootfs/layers.h"
#include "netpolicy/rootfs/packaged.h"
#include "netpolicy/rootfs/search_path.h"
#include "netpolicy/rootfs/trust.h"
#include "netpolicy/runtimes/gvisor.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STAGE "/tmp" /* any folder that exists will do; only this mount namespace sees it covered */

#define AUTHORITY "/etc/ssl/certs/" AUTHORITY_NAME

/* update-ca-certificates writes a new bundle over our link, and then runs this. */
static const char bundle_hook[] =
    "#!/bin/sh\n"
    "bundle=/etc/ssl/certs/ca-certificates.crt\n"
    "[ -L $bundle ] || { cat $bundle " IMAGE_OWN_FILES AUTHORITY " > " IMAGE_OWN_FILES "$bundle &&\n"
    "    ln -sf " IMAGE_OWN_FILES "$bundle $bundle; }\n";

#define USERS(shell)                                                                                  \
    "root:x:0:0::/root:/usr/sbin/nologin\n" SANDBOX_USER ":x:1000:1000::" SANDBOX_HOME ":" shell "\n" \
    "nobody:x:65534:65534::/nonexistent:/usr/sbin/nologin\n"

static const struct {
    const char *path;
    const char *content;
    enum {
        IN_EVERY_ROOT,
        UNLESS_IMAGE_HAS_IT,
        WITHOUT_IMAGE
    } use;
} generated_files[] = {
    {"/etc/group", "root:x:0:\n" SANDBOX_USER ":x:1000:\nnogroup:x:65534:\n", WITHOUT_IMAGE},
    {"/etc/hostname", "sandbox\n"},
    {"/etc/hosts", SANDBOX_HOSTS},
    {"/etc/resolv.conf", SANDBOX_RESOLV_CONF},
    {"/etc/nsswitch.conf", SANDBOX_NSSWITCH_CONF, UNLESS_IMAGE_HAS_IT},
};

static const struct {
    const char *path;
    const char *text;
} made_links[] = {
    {"/dev/fd", "/proc/self/fd"},
    {"/dev/stdin", "/proc/self/fd/0"},
    {"/dev/stdout", "/proc/self/fd/1"},
    {"/dev/stderr", "/proc/self/fd/2"},
    {"/dev/ptmx", "pts/ptmx"},
    {"/etc/mtab", "/proc/self/mounts"},
    {"/var/run", "/run"},
    {"/var/tmp", "/tmp"},
};

static const struct {
    const char *path;
    const char *mode;
    bool is_for_images; /* an image has the others in its own root */
} private_folders[] = {{"/dev/shm", "1777", true},
                       {"/tmp", "1777", true},
                       {"/run", "0755"},
                       {SANDBOX_HOME, "0700"},
                       {SANDBOX_WORKSPACE, "0755"}};

static bool make_mount(const char *path, const char *type, unsigned long flags, const char *options,
                       struct error *error) {
    return folder_make(path, 0755, error) && (mount(type, path, type, flags, options) == 0 ||
                                              fail(error, "cannot mount %s on %s: %m", type, path));
}

/* These two make the folder only when it turns out to be missing, which spares a launch many calls. */
static bool make_link(const char *text, const char *path, struct error *error) {
    return symlink(text, path) == 0 ||
           (folder_make_parent(path, 0755, error) &&
            (symlink(text, path) == 0 || fail(error, "cannot make the link %s: %m", path)));
}

static bool make_file(const char *path, mode_t mode, struct slice content, struct error *error) {
    return file_write(path, mode, content, error) ||
           (folder_make_parent(path, 0755, error) && file_write(path, mode, content, error));
}

/* These two are for what the command is to see. */
static bool add_link(const struct root *root, const char *text, const char *path, struct error *error) {
    return (root->image ? layers_add_link : make_link)(text, path, error);
}

static bool add_file(const struct root *root, const char *path, struct slice content, struct error *error) {
    return (root->image ? layers_add_file : make_file)(path, 0644, content, error);
}

static bool attach(const struct mount *mount, struct error *error) {
    if (mount->kind == MOUNT_LINK)
        return make_link(mount->source, mount->target, error);
    bool has_place = S_ISDIR(mount->status.st_mode) ? folder_make(mount->target, 0755, error)
                                                    : access(mount->target, F_OK) == 0 ||
                                                          make_file(mount->target, 0644, SLICE(""), error);
    if (!has_place)
        return fail_within(error, "there is no place for %s in the sandbox", mount->source);
    return move_mount(mount->tree, "", AT_FDCWD, mount->target,
                      MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_SYMLINKS) == 0 ||
           fail(error, "cannot mount %s on %s: %m", mount->source, mount->target);
}

static bool change_root(const char *folder, struct error *error) {
    return (chdir(folder) == 0 && syscall(SYS_pivot_root, ".", ".") == 0 && umount2(".", MNT_DETACH) == 0 &&
            chdir("/") == 0) ||
           fail(error, "cannot change to the sandbox's root: %m");
}

/* The kernel allows a new /proc only while the old one is in view, so it is mounted first. After the pivot no
 * path leads to the host, so no link in a mounted folder can send a later step there. */
static bool leave_host(struct error *error) {
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return fail(error, "cannot make the sandbox's mounts private: %m");
    return make_mount(STAGE, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755", error) &&
           make_mount(STAGE "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL, error) &&
           change_root(STAGE, error);
}

static bool make_private_folders(const struct root *root, struct error *error) {
    uint64_t size = limits_private_folder_size(root->settings);
    unsigned long flags =
        MS_NOSUID | MS_NODEV | (root->settings->amounts[AMOUNT_NOEXEC] == NOEXEC_ON ? MS_NOEXEC : 0);
    bool is_made = make_mount("/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC,
                              "newinstance,ptmxmode=0666,mode=0620,max=256", error);
    for (size_t i = 0; i < COUNT_OF(private_folders) && is_made; i++) {
        if (root->image && !private_folders[i].is_for_images)
            continue;
        AUTO_FREE char *options = limits_tmpfs_options(private_folders[i].mode, size);
        is_made = make_mount(private_folders[i].path, "tmpfs", flags, options, error);
    }
    return is_made;
}

/* These files show the caller's keys and the host's kernel options. A gVisor guest has a /proc of its own. */
static bool cover_proc_files(const struct root *root, struct error *error) {
    static const char *const paths[] = {"/proc/keys", "/proc/cmdline"};
    for (size_t i = 0; i < COUNT_OF(paths) && !gvisor_is_chosen(root->settings); i++)
        if (mount("/dev/null", paths[i], NULL, MS_BIND, NULL) < 0 && errno != ENOENT)
            return fail(error, "cannot cover %s: %m", paths[i]);
    return true;
}

static bool add_generated_files(const struct root *root, struct error *error) {
    for (size_t i = 0; i < COUNT_OF(generated_files); i++) {
        const char *path = generated_files[i].path;
        bool is_images =
            root->image && (generated_files[i].use == WITHOUT_IMAGE ||
                            (generated_files[i].use == UNLESS_IMAGE_HAS_IT && layers_image_has(path)));
        if (!is_images && !add_file(root, path, slice_of(generated_files[i].content), error))
            return false;
    }
    /* Agents run their commands in the user's shell, and write them for bash. */
    if (!root->image &&
        !add_file(root, "/etc/passwd",
                  access("/bin/bash", X_OK) == 0 ? SLICE(USERS("/bin/bash")) : SLICE(USERS("/bin/sh")),
                  error))
        return false;
    vector_each (file, &root->files)
        if (!add_file(root, file->path, slice_of(file->text), error))
            return false;
    for (size_t i = 1; i < bundle_path_count; i++)
        if (!add_link(root, bundle_paths[0], bundle_paths[i], error))
            return false;
    return !root->image ||
           layers_add_file("/etc/ca-certificates/update.d/00credproxy", 0755, slice_of(bundle_hook), error);
}

/* An image's /tmp and /dev are the plain root's. */
static bool add_sockets(const struct root *root, struct error *error) {
    vector_each (file, &root->sockets) {
        const char *link = file->link;
        if (!socket_file_listen(file, error) ||
            (link && !(path_below("/tmp", link) || path_below("/dev", link)
                           ? make_link(file->path, link, error)
                           : add_link(root, file->path, link, error))))
            return false;
    }
    return true;
}

bool root_build(const struct root *root, struct error *error) {
    bool is_built = leave_host(error);
    vector_each (mount, &root->mounts->system)
        is_built = is_built && attach(mount, error) && covers_attach(mount, error);
    is_built = is_built && make_private_folders(root, error) && cover_proc_files(root, error);
    for (size_t i = 0; i < COUNT_OF(made_links) && is_built; i++)
        is_built = make_link(made_links[i].text, made_links[i].path, error);
    return is_built && (!root->image || layers_begin(root->settings, root->image->roots.count, error)) &&
           add_generated_files(root, error) && add_sockets(root, error);
}

static bool make_browser_policy(const struct root *root, struct slice authority, struct error *error) {
    const char *const *paths = trust_browser_policy_paths;
    AUTO_BUFFER struct buffer policy = {0};
    trust_format_browser_policy(authority, &policy);
    bool is_made = add_file(root, paths[0], buffer_slice(&policy), error);
    for (size_t i = 1; paths[i] && is_made; i++)
        is_made = add_link(root, paths[0], paths[i], error);
    return is_made;
}

static bool add_shared_file(const struct root *root, const struct shared_file *shared, const char *path,
                            struct slice content, struct error *error) {
    if (!shared_file_holds(shared, content))
        return add_file(root, path, content, error);
    return attach(&(struct mount){.source = "a shared trust file", .target = path, .tree = shared->tree},
                  error);
}

static bool make_trust_files(const struct root *root, struct buffer *bundle,
                             const struct control_message *message, struct error *error) {
    AUTO_TRUST struct trust trust = {0};
    if (!trust_read(message, &trust, error))
        return false;
    buffer_append(bundle, trust.authority);
    return add_shared_file(root, &root->shared_bundle, bundle_paths[0], buffer_slice(bundle), error) &&
           add_file(root, AUTHORITY, trust.authority, error) &&
           add_link(root, AUTHORITY_NAME, trust.hashed_path, error) &&
           add_shared_file(root, &root->shared_java_store, SANDBOX_JAVA_STORE,
                           buffer_slice(&trust.java_store), error) &&
           make_browser_policy(root, trust.authority, error);
}

static bool make_read_only(struct error *error) {
    struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
    return mount_setattr(AT_FDCWD, "/", 0, &read_only, sizeof read_only) == 0 ||
           fail(error, "cannot make the sandbox's root read-only: %m");
}

/* A tool that cannot be mounted is left out, but one that is mounted must have its covers. */
static bool attach_tools(const struct root *root, struct error *error) {
    struct error unheeded;
    vector_each (mount, &root->mounts->tools)
        if ((mount->kind == MOUNT_LINK || mount->tree >= 0) && attach(mount, &unheeded) &&
            !covers_attach(mount, error))
            return false;
    return true;
}

/* What is there already stays. */
static bool make_home_link(const struct root *root, const struct mount *link) {
    AUTO_CLOSE int folder = home_open_parent(root->mounts->home, link->target, 0755);
    return folder >= 0 && symlinkat(link->source, folder, path_last_name(root->arena, link->target)) == 0;
}

static bool attach_users_mounts(const struct root *root, int *workshop, struct error *error) {
    vector_each (mount, &root->mounts->user)
        if (!mount->is_implied && (!attach(mount, error) || !covers_attach(mount, error)))
            return false;
    vector_each (link, &root->mounts->home_links)
        make_home_link(root, link);
    return home_files_link(root->arena, &root->files, root->mounts, error) &&
           covers_finish(workshop, error) &&
           conda_replace_bundles(root->arena, root->mounts, &root->search_path, error);
}

/* Under gVisor this process only visits the image's root, so that runsc starts among the host's files. */
static bool finish_image(struct root *root, int *workshop, struct error *error) {
    bool is_visit = gvisor_is_chosen(root->settings);
    AUTO_CLOSE int plain = open("/", O_PATH | O_CLOEXEC);
    if (!layers_mount(root->settings, root->image->roots.count, &root->mounts->user,
                      root->search_path.working_directory, error) ||
        (root->writable_layer = layers_open_writable(error)) < 0 || !make_read_only(error))
        return false;
    if (is_visit && chroot(IMAGE_ROOT) < 0)
        return fail(error, "cannot enter the image: %m");
    return (is_visit || change_root(IMAGE_ROOT, error)) && attach_users_mounts(root, workshop, error) &&
           (!layers_are_locked(root->settings) || make_read_only(error)) &&
           (!is_visit || (fchdir(plain) == 0 && chroot(".") == 0) ||
            fail(error, "cannot leave the image: %m"));
}

bool root_finish(struct root *root, struct buffer *bundle, const struct control_message *trust, int *workshop,
                 struct error *error) {
    if (!make_trust_files(root, bundle, trust, error) ||
        (gvisor_is_chosen(root->settings) &&
         !gvisor_make_files(root->image ? layers_add_file : make_file, error)))
        return false;
    if (root->image)
        return finish_image(root, workshop, error);
    return attach_tools(root, error) && attach_users_mounts(root, workshop, error) &&
           (root->packaged < 0 || packaged_make_links(root->arena, error)) &&
           search_path_make_stubs(&root->search_path, error) && make_read_only(error);
}
