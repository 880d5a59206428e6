/* What the chart's installer does on each node. Either action can be repeated, or cut short and repeated. */
#include "base/file.h"
#include "base/folder.h"
#include "base/process.h"
#include "netpolicy/commands/commands.h"
#include "netpolicy/node/containerd.h"
#include "netpolicy/node/handler.h"
#include "netpolicy/node/programs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define MARK ".made-by-credproxy"

static bool is_ours(struct arena *arena, const char *folder) {
    return folder_has(AT_FDCWD, path_absolute(arena, folder, MARK));
}

/* Uninstalling removes the whole folder, so it must have nothing of anybody else's. */
static bool claim_folder(struct arena *arena, const char *folder, struct error *error) {
    entry_vector entries = {0};
    if (is_ours(arena, folder))
        return true;
    if ((mkdir(folder, 0755) < 0 && errno != EEXIST) || !folder_read_path(arena, folder, &entries))
        return fail(error, "cannot make the folder %s: %m", folder);
    return entries.count ? fail(error, "%s has other files; choose a new folder in `paths`", folder)
                         : file_write(path_absolute(arena, folder, MARK), 0644, SLICE(""), error);
}

static const char *proxys_folder(struct arena *arena, const struct node_paths *node) {
    return path_absolute(arena, node->data, "credproxy");
}

static bool make_proxys_folder(const char *folder, struct error *error) {
    return folder_make(folder, 0700, error) && (chown(folder, NODE_PROXY_ID, NODE_PROXY_ID) == 0 ||
                                                fail(error, "cannot give %s to the proxy: %m", folder));
}

/* A file notes the restart that is due, in case we are ended between the change and the restart. */
static const char *restart_note(struct arena *arena, const struct node_paths *node) {
    return path_absolute(arena, node->programs, "restart-due");
}

static bool change_config(struct arena *arena, const struct node_paths *node,
                          const struct file_change *change, struct error *error) {
    return file_change_is_empty(change) ||
           (claim_folder(arena, node->programs, error) &&
            file_write(restart_note(arena, node), 0644, SLICE(""), error) && file_change_make(change, error));
}

static bool restart_if_due(struct arena *arena, const struct node_paths *node, struct error *error) {
    const char *note = restart_note(arena, node);
    return !folder_has(AT_FDCWD, note) || (containerd_restart(node->socket, node->restart_limit_ms, error) &&
                                           (unlink(note) == 0 || fail(error, "cannot remove %s: %m", note)));
}

static bool remove_handler(struct arena *arena, const struct node_paths *node, struct error *error) {
    struct file_change change;
    return handler_plan_removal(arena, node, &change, error) && change_config(arena, node, &change, error) &&
           restart_if_due(arena, node, error);
}

/* The kubelet runs a failed installer again and again, so a text that containerd did not take is remembered.
 */
static bool add_handler(struct arena *arena, const struct node_paths *node, const struct file_change *change,
                        struct error *error) {
    const char *refused = path_absolute(arena, node->programs, "refused-config");
    if (folder_file_equals(AT_FDCWD, refused, slice_of(change->after)))
        return remove_handler(arena, node, error) &&
               fail(error,
                    "containerd did not come back with the settings in %s; remove that file to try again",
                    refused);
    if (!change_config(arena, node, change, error))
        return false;
    if (restart_if_due(arena, node, error))
        return true;
    log_line("%s", error->text);
    if (!file_replace(refused, slice_of(change->after), error))
        log_line("%s", error->text);
    return remove_handler(arena, node, error) &&
           fail(error, "the handler is taken out of %s again", change->path);
}

/* After a run that was cut off, containerd may be down because of our change. */
static bool install(struct arena *arena, int source, const struct node_paths *node, struct error *error) {
    struct file_change change;
    const char *real_runtime = NULL;
    return (folder_has(AT_FDCWD, restart_note(arena, node)) || containerd_check(node->socket, error)) &&
           handler_plan_adding(arena, node, &change, &real_runtime, error) &&
           claim_folder(arena, node->programs, error) && claim_folder(arena, node->data, error) &&
           make_proxys_folder(proxys_folder(arena, node), error) &&
           programs_install(arena, source, node, real_runtime, error) &&
           add_handler(arena, node, &change, error);
}

/* Each proxy has a shared lock on its folder. It needs the folder to the end, to revoke its leases. */
static bool remove_data(struct arena *arena, const struct node_paths *node, struct error *error) {
    AUTO_CLOSE int folder = folder_open(AT_FDCWD, proxys_folder(arena, node));
    if (folder >= 0 && flock(folder, LOCK_EX) < 0)
        return fail(error, "cannot wait for the proxy to end: %m");
    folder_remove(AT_FDCWD, node->data);
    return !folder_has(AT_FDCWD, node->data) || fail(error, "cannot remove all of %s", node->data);
}

static bool uninstall(struct arena *arena, const struct node_paths *node, struct error *error) {
    return (!is_ours(arena, node->data) || remove_data(arena, node, error)) &&
           remove_handler(arena, node, error) &&
           (!is_ours(arena, node->programs) || programs_remove(arena, node, error));
}

static bool set_up(struct arena *arena, bool installs, const char *root, const char *wrapper,
                   const struct node_paths *node, struct error *error) {
    AUTO_CLOSE int source = folder_open(AT_FDCWD, wrapper);
    if (source < 0)
        return fail(error, "cannot open %s: %m", wrapper);
    if (chroot(root) < 0 || chdir("/") < 0)
        return fail(error, "cannot enter %s: %m", root);
    umask(022);
    if (!(installs ? install(arena, source, node, error) : uninstall(arena, node, error)))
        return false;
    log_line("the handler is %s", installs ? "installed" : "uninstalled");
    return true;
}

static int run_set_up_node(struct invocation *invocation) {
    struct node_paths node = {0};
    const char *root = NULL;
    const char *wrapper = NULL;
    const char *seconds = NULL;
    invocation_parse(invocation, (const struct flag[]){{"root", .value = &root},
                                                       {"wrapper", .value = &wrapper},
                                                       {"containerd-config", .value = &node.config},
                                                       {"containerd-template", .value = &node.template},
                                                       {"containerd-socket", .value = &node.socket},
                                                       {"restart-seconds", .value = &seconds},
                                                       {"programs", .value = &node.programs},
                                                       {"data", .value = &node.data},
                                                       {0}});
    bool installs = strcmp(invocation->arguments[0], "install") == 0;
    if ((!installs && strcmp(invocation->arguments[0], "uninstall") != 0) || !root || !wrapper ||
        !node.config || !node.socket || !node.programs || !node.data ||
        !slice_to_milliseconds(slice_of(seconds ? seconds : "120"), &node.restart_limit_ms))
        invocation_reject(invocation, "only the Helm chart starts this");
    struct error error;
    return error_report(set_up(&invocation->arena, installs, root, wrapper, &node, &error), &error,
                        EXIT_FAILURE);
}

const struct command set_up_node_command = {
    .name = "set-up-node",
    .usage = "(install | uninstall) FLAG...",
    .run = run_set_up_node,
    .usage_status = EXIT_USAGE,
    .fewest_operands = 1,
    .most_operands = 1,
};
