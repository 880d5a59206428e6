#include "netpolicy/transfer/receiver.h"

#include "base/control.h"
#include "base/file.h"
#include "base/landlock.h"
#include "base/process.h"
#include "base/system_calls.h"
#include "init/protocol.h"
#include "netpolicy/host/taint.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    RECEIVER_STREAM = CONTROL_INHERITED_DESCRIPTOR,
    RECEIVER_REMARKS,
    RECEIVER_FOLDER,
    RECEIVER_ORDERS, /* the terms, and then the name, the path, the home and the spared paths */
};

pid_t receiver_spawn(const struct receiver_orders *orders, struct error *error) {
    AUTO_BUFFER struct buffer text = {0};
    const struct destination *destination = &orders->destination;
    buffer_append(&text, SLICE_OF_STRUCT(orders->terms));
    orders_append_texts((const char *[]){destination->name, destination->path, orders->spared.home, NULL},
                        &orders->spared.paths, &text);
    AUTO_CLOSE int file = descriptor_holding(buffer_slice(&text));
    const int descriptors[] = {orders->stream, orders->remarks, destination->folder, file};
    return process_spawn("/proc/self/exe", (const char *[]){"netpolicy", RECEIVE_COMMAND, NULL},
                         (char *[]){NULL}, descriptors, COUNT_OF(descriptors), error);
}

static bool take_orders(struct arena *arena, struct buffer *storage, struct receiver_orders *orders) {
    if (!descriptor_read_whole(RECEIVER_ORDERS, storage))
        return false;
    struct slice text = buffer_slice(storage);
    if (!slice_to_struct(slice_first(text, sizeof orders->terms), &orders->terms, sizeof orders->terms))
        return false;
    text = slice_skip(text, sizeof orders->terms);
    char **words = orders_take_words(arena, &text, 3);
    orders->destination =
        (struct destination){RECEIVER_FOLDER, words[0], words[1], orders->terms.needs_folder};
    orders->spared = (struct spared){arena, words[1], words[2], orders->terms.takes_all};
    while (text.length)
        vector_push(arena, &orders->spared.paths, slice_take_until(&text, 0).data);
    return true;
}

static bool confine(int folder, bool is_filled, struct error *error) {
    AUTO_CLOSE int rules = landlock_abi() ? landlock_new(error) : -1;
    unsigned access = LANDLOCK_WRITE | (is_filled ? LANDLOCK_READ : 0);
    return (!landlock_abi() ||
            (rules >= 0 && landlock_allow_open(rules, folder, "the destination", access, error) &&
             landlock_enforce(rules, error))) &&
           system_calls_restrict(FILTER_GATE, error);
}

/* Root keeps the right to write in another user's folder. */
static bool drop_privilege(struct error *error) {
    uint64_t kept =
        privilege_is_root() && privilege_set_effective(1 << CAP_DAC_OVERRIDE, 1 << CAP_DAC_OVERRIDE)
            ? 1 << CAP_DAC_OVERRIDE
            : 0;
    return privilege_drop(kept, error) &&
           (privilege_set_effective(kept, kept) || fail(error, "cannot drop capabilities: %m"));
}

void receiver_run(void) {
    struct arena arena = {0};
    struct buffer storage = {0};
    struct receiver_orders orders = {0};
    struct error error = {"only `netpolicy cp` starts a receiver"};
    if (!take_orders(&arena, &storage, &orders))
        _exit(error_report(false, &error, EXIT_FAILURE));
    setenv("HOME", orders.spared.home, true); /* for a ~ in git's settings */
    /* It must live to remove its draft, and must not hold the caller's terminal. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        dup2(RECEIVER_REMARKS, stream);
    struct unpacking unpacking = {.input = RECEIVER_STREAM,
                                  .allowed_modes = ~umask(0),
                                  .refuses_lone_link = true,
                                  .room = orders.terms.room,
                                  .most_items = orders.terms.most_items,
                                  .objection = spared_objection,
                                  .confine = confine,
                                  .on_new_file = taint_new_file,
                                  .context = &orders.spared,
                                  .error = &error};
    bool is_received = drop_privilege(&error) && archive_unpack(&unpacking, &orders.destination);
    /* The leak sanitizer cannot work under the filter. */
    _exit(unpacking.is_cut_short ? RECEIVER_CUT_SHORT : error_report(is_received, &error, EXIT_FAILURE));
}
