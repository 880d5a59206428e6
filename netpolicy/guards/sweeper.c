/* The process that looks after one writable mount. While the sandbox runs, it answers the gate. Afterwards it
 * sweeps, also if the launcher was killed. It can write only in the mount, and has no network. */
#include "base/file.h"
#include "base/folder.h"
#include "base/landlock.h"
#include "base/system_calls.h"
#include "netpolicy/git/run.h"
#include "netpolicy/guards/aside.h"
#include "netpolicy/guards/guard_process.h"
#include "netpolicy/guards/history.h"
#include "netpolicy/guards/placeholders.h"
#include "netpolicy/guards/ref_changes.h"
#include "netpolicy/guards/sweep.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

static int make_rules(const struct sweep *sweep, struct error *error) {
    AUTO_CLOSE int rules = landlock_new(error);
    struct error unheeded; /* git then fails, and nothing counts as known */
    if (rules < 0 ||
        !landlock_allow_open(rules, sweep->top, sweep->mount->path, LANDLOCK_READ | LANDLOCK_WRITE, error))
        return -1;
    git_allow_running(rules, &unheeded);
    vector_each (fact, sweep->facts)
        if (fact->kind == FACT_READABLE)
            landlock_allow(rules, fact->path, LANDLOCK_READ, &unheeded);
    return descriptor_take(&rules);
}

static bool confine(const struct sweep *sweep, struct error *error) {
    const struct fact *git = facts_find(sweep->facts, FACT_GIT, NULL);
    if (git) {
        git_program_set(git->path);
        setenv("HOME", git->text.data, true); /* for includes that start with ~ */
    }
    AUTO_CLOSE int rules = landlock_abi() ? make_rules(sweep, error) : -1;
    return (rules >= 0 || !landlock_abi()) && guard_become_owner(sweep->facts, sweep->mount->mount, error) &&
           (rules < 0 || landlock_enforce(rules, error)) && system_calls_restrict(FILTER_SANDBOX, error) &&
           system_calls_restrict(FILTER_SWEEPER, error);
}

static bool write_aside(const struct sweep *sweep, const char *path, const char *folder, struct slice content,
                        mode_t mode) {
    AUTO_ARENA struct arena arena = {0};
    const char *below = path_below(sweep->mount->path, path_parent(&arena, folder));
    AUTO_CLOSE int parent = below ? folder_open_below(sweep->top, below, O_PATH | O_DIRECTORY, 0) : -1;
    return sweep_report(
        sweep->notices,
        parent >= 0 && path_below(folder, path) &&
            aside_write_part(parent, strrchr(folder, '/') + 1, path_below(folder, path), content, mode),
        folder, "the sandbox changed it and it could run code outside");
}

static bool record(const struct sweep *sweep, const char *path, const struct control_message *request) {
    uint64_t kind = 0;
    return slice_to_number(request->fields[2], FACT_KIND_COUNT, &kind) &&
           (kind == FACT_LATER_TIP || kind == FACT_OWN_REMOTES) &&
           facts_write(GUARD_RECORD,
                       &(struct fact){.kind = (enum fact_kind)kind,
                                      .mount = sweep->mount->mount,
                                      .path = path,
                                      .text = request->fields[1]},
                       1);
}

/* The record is read afresh, since any mount's gate may have added to it. */
static bool answer(struct sweep sweep, const struct control_message *request) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer content = {0};
    const char *path = path_tidy(&arena, arena_format(&arena, "%.*s", SLICE_ARGS(request->fields[0])), false);
    const char *folder =
        path_tidy(&arena, arena_format(&arena, "%.*s", SLICE_ARGS(request->fields[1])), false);
    struct stat status;
    uint64_t mode = 0;
    fact_vector latest = {0};
    sweep.facts = &latest;
    if (!path || !path_below(sweep.mount->path, path))
        return false;
    if (request->type == CONTROL_RECORD)
        return record(&sweep, path, request);
    if (request->type == CONTROL_VOUCH)
        return facts_read(&arena, GUARD_RECORD, &latest) && sweep_vouches_for(&sweep, path);
    if (request->descriptor_count != 1 || fstat(request->descriptors[0], &status) < 0 ||
        status.st_size > JUDGED_SIZE_LIMIT || !descriptor_read_whole(request->descriptors[0], &content))
        return false;
    if (request->type == CONTROL_IS_KNOWN)
        return facts_read(&arena, GUARD_RECORD, &latest) &&
               history_has(&latest, NULL, path, buffer_slice(&content));
    return folder && slice_to_number(request->fields[2], ACCESSPERMS, &mode) &&
           write_aside(&sweep, path, folder, buffer_slice(&content), (mode_t)mode);
}

/* Answers the gate and the watcher until both have hung up, which they do once they have nothing more to
 * record. Then it waits for the sandbox to end. */
static void await_end(const struct sweep *sweep) {
    AUTO_BUFFER struct buffer storage = {0};
    AUTO_CLOSE int sandbox = guard_hear_descriptor();
    struct pollfd peers[] = {{GUARD_PEER, POLLIN}, {GUARD_WATCHER, POLLIN}};
    while (peers[0].fd >= 0 || peers[1].fd >= 0) {
        struct control_message request;
        if (poll(peers, COUNT_OF(peers), -1) <= 0)
            continue;
        struct pollfd *peer = &peers[peers[1].revents != 0];
        if (!control_receive(peer->fd, &storage, &request)) {
            peer->fd = -1;
            continue;
        }
        bool is_done = answer(*sweep, &request);
        control_close_descriptors(&request);
        control_send(peer->fd, &(struct control_message){is_done ? CONTROL_DONE : CONTROL_FAILED});
    }
    while (sandbox >= 0 && !process_await_end(sandbox, -1))
        continue;
}

void sweeper_run(unsigned mount, bool is_late) {
    struct arena arena = {0};
    struct notices notices = {0};
    fact_vector facts = {0};
    struct error error;
    if (!guard_begin("netpolicy-sweep", &arena, &facts, &error))
        guard_give_up(&error);
    struct sweep sweep = {.facts = &facts,
                          .mount = facts_find_in(&facts, FACT_MOUNT, mount),
                          .top = -1,
                          .notices = &notices,
                          .is_late = is_late};
    if ((sweep.top = guard_open_mount(sweep.mount, &error)) < 0 || !confine(&sweep, &error))
        guard_give_up(&error);
    placeholder_vector placeholders = placeholders_hold(&arena, &facts, sweep.mount, sweep.top);
    control_send(GUARD_LAUNCHER, &(struct control_message){CONTROL_DONE});
    if (!is_late)
        await_end(&sweep);

    fact_vector latest = {0};
    if (!facts_read(&arena, GUARD_RECORD, &latest))
        guard_give_up(&(struct error){"cannot read the record of the run"});
    sweep.facts = &latest;
    placeholders_remove(&placeholders, sweep.top);
    if (facts_find(&latest, FACT_COMPLETE, NULL)) {
        sweep_mount(&sweep);
        ref_changes_note(&latest, sweep.mount->path, &notices);
    }
    facts_write(GUARD_RECORD, &(struct fact){.kind = FACT_SWEPT, .mount = mount}, 1);
    guard_end(&notices, !notices.counts[NOTICE_FAILED]);
}
