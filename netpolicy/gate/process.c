#include "netpolicy/gate/process.h"

#include "base/landlock.h"
#include "base/system_calls.h"
#include "netpolicy/gate/server.h"
#include "netpolicy/guards/guard_process.h"

#include <sys/stat.h>
#include <unistd.h>

static bool is_known(const char *path, int file) {
    return guard_ask(GUARD_PEER, &(struct control_message){.type = CONTROL_IS_KNOWN,
                                                           .fields = {slice_of(path)},
                                                           .descriptors = {file},
                                                           .descriptor_count = 1});
}

static void set_aside(const char *folder, const char *path, int file, mode_t mode) {
    struct control_number number;
    guard_ask(GUARD_PEER, &(struct control_message){.type = CONTROL_SET_ASIDE,
                                                    .fields = {slice_of(path), slice_of(folder),
                                                               control_format_number(&number, mode)},
                                                    .descriptors = {file},
                                                    .descriptor_count = 1});
}

static void record(enum fact_kind kind, const char *git_folder, const char *text) {
    struct control_number number;
    guard_ask(GUARD_PEER, &(struct control_message){
                              CONTROL_RECORD,
                              {slice_of(git_folder), slice_of(text), control_format_number(&number, kind)}});
}

static bool restrict_files(const struct gate *gate, struct error *error) {
    AUTO_CLOSE int rules = landlock_new(error);
    bool is_made = rules >= 0;
    vector_each (folder, &gate->folders)
        is_made = is_made && landlock_allow_open(rules, folder->descriptor, folder->path,
                                                 LANDLOCK_READ | LANDLOCK_WRITE, error);
    return is_made && landlock_enforce(rules, error);
}

static bool prepare(struct gate *gate, unsigned mount, struct error *error) {
    if (!guard_begin("netpolicy-gate", &gate->arena, &gate->facts, error))
        return false;
    close(GUARD_RECORD);
    umask(0); /* the kernel applies the sandbox's */
    const struct fact *source = facts_find_in(&gate->facts, FACT_MOUNT, mount);
    AUTO_CLOSE int top = guard_open_mount(source, error);
    gate->owner = facts_owner(&gate->facts, mount);
    gate->inside_id = facts_inside_id(&gate->facts);
    return top >= 0 && gate_open(gate, source, top, error) &&
           guard_become_owner(&gate->facts, mount, error) &&
           (!landlock_abi() || restrict_files(gate, error)) && system_calls_restrict(FILTER_GATE, error) &&
           control_tell(GUARD_LAUNCHER, "the launcher", &(struct control_message){CONTROL_DONE}, error);
}

void gate_run(unsigned mount) {
    struct gate gate = {.is_known = is_known, .set_aside = set_aside, .record = record};
    struct error error;
    if (!prepare(&gate, mount, &error))
        guard_give_up(&error);
    int sandbox = guard_hear_descriptor();
    int device = guard_hear_descriptor(); /* from the sandbox's first process, once it is mounted */
    bool has_served = device < 0 || server_run(&gate, device, sandbox, &error);
    gate_finish(&gate);
    if (!has_served)
        notices_add(&gate.notices, NOTICE_FAILED, gate.folders.items[0].path, "%s", error.text);
    close(GUARD_PEER);
    guard_end(&gate.notices, has_served);
}
