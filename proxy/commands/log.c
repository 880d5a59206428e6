#include "base/file.h"
#include "conf/load.h"
#include "conf/model/policy.h"
#include "proxy/commands/commands.h"
#include "proxy/commands/log_viewer.h"
#include "proxy/commands/running.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_SIZE = 64 * 1024,
    LINE_LIMIT = 1024 * 1024,
    FOLLOWED_HISTORY = 16 * 1024,
    POLL_MS = 100,
};

/* A running proxy is asked first, since it may have been started with another policy than ours. */
static const char *find_log(struct invocation *invocation, struct proxy_search *search, struct error *error) {
    if ((search->control || (search->sandbox && !invocation->policy_path)) &&
        proxies_find(invocation, search, error))
        return json_string_value(json_object_get(search->found.items[0].status, "audit"));
    AUTO_POLICY struct policy *policy =
        search->control ? NULL : policy_open(invocation->policy_path, false, error);
    return policy && policy_require_path(policy->audit, "audit", error)
               ? arena_format(&invocation->arena, "%s", policy->audit)
               : NULL;
}

/* Reads to the end of the file. An unfinished last line stays in `pending`. */
static bool read_lines(int file, struct buffer *pending, struct viewer *viewer) {
    ssize_t count = 0;
    while ((count = read(file, buffer_reserve(pending, READ_SIZE), READ_SIZE)) > 0) {
        buffer_commit(pending, (size_t)count);
        for (struct slice rest = buffer_slice(pending); slice_has(rest, '\n');) {
            struct slice line = slice_take_until(&rest, '\n');
            viewer_take_line(viewer, line);
            buffer_consume(pending, line.length + 1);
        }
        if (buffer_length(pending) > LINE_LIMIT)
            buffer_clear(pending);
    }
    return count == 0;
}

/* Returns only on error. After a rotation it keeps reading the old file too, since a proxy takes a moment to
 * switch to the new one. */
static bool follow(const char *path, int *file, struct buffer *pending, struct viewer *viewer) {
    AUTO_CLOSE int old = -1;
    AUTO_BUFFER struct buffer old_pending = {0};
    while ((old < 0 || read_lines(old, &old_pending, viewer)) && read_lines(*file, pending, viewer)) {
        viewer_show_open(viewer);
        if (fflush(stdout) != 0)
            return true;
        poll(NULL, 0, POLL_MS);
        struct stat held;
        struct stat named;
        if (fstat(*file, &held) < 0 || stat(path, &named) < 0)
            continue;
        if (!file_is_same(&held, &named)) {
            descriptor_close(&old);
            buffer_free(&old_pending);
            old = *file;
            old_pending = *pending;
            *pending = (struct buffer){0};
            *file = open(path, O_RDONLY | O_CLOEXEC);
        } else if (held.st_size < lseek(*file, 0, SEEK_CUR)) {
            lseek(*file, 0, SEEK_SET);
        }
    }
    return false;
}

static int run(struct invocation *invocation) {
    AUTO_SEARCH struct proxy_search search = {0};
    __attribute__((cleanup(viewer_free))) struct viewer viewer = {0};
    bool follows = false;
    invocation_parse(invocation, (const struct flag[]){PROXY_SEARCH_FLAGS(search),
                                                       {"follow", &follows},
                                                       {"denied", &viewer.shows_only_denied},
                                                       {"json", &viewer.is_json},
                                                       {0}});
    viewer.sandbox = search.sandbox;
    struct error error;
    const char *path = find_log(invocation, &search, &error);
    if (path && strcmp(path, AUDIT_TO_OUTPUT) == 0)
        return error_report(fail(&error, "the audit log is the proxy's standard output; read it where that "
                                         "goes, as with `kubectl logs` or `journalctl`"),
                            &error, EXIT_FAILURE);
    if (!path || !file_require_regular(path, &error)) /* reading a pipe would take lines from its reader */
        return error_report(false, &error, EXIT_FAILURE);
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER struct buffer pending = {0};
    if (file >= 0 && follows && !search.sandbox)
        lseek(file, -FOLLOWED_HISTORY,
              SEEK_END); /* in a shorter file this fails, and reading starts at the top */
    bool is_read =
        file >= 0 && (follows ? follow(path, &file, &pending, &viewer) : read_lines(file, &pending, &viewer));
    return error_report(is_read || fail(&error, "cannot read the audit log %s: %m", path), &error,
                        EXIT_FAILURE);
}

const struct command log_command = {
    .name = "log",
    .usage = "[-c FILE] [--follow] [--denied] [--sandbox ID] [--proxy SOCKET] [--json]",
    .summary = "Show the audit log",
    .details = "      --follow         show its end, then each new line\n"
               "      --denied         only what was refused\n" PROXY_SEARCH_HELP
               "      --json           print the lines as they are stored\n",
    .examples = {{"See what was refused, and why", "credproxy log --denied"},
                 {"Watch the requests of the sandbox named job", "credproxy log --follow --sandbox job"}},
    .run = run,
    .usage_status = EXIT_USAGE,
};
