#include "netpolicy/transfer/copy_out.h"

#include "base/file.h"
#include "base/process.h"
#include "netpolicy/images/room.h"
#include "netpolicy/transfer/place.h"
#include "netpolicy/transfer/receiver.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

static bool measure(const struct transfer *transfer, const char *path, struct receiver_terms *terms,
                    struct error *error) {
    struct room room;
    if (!room_measure(path, &room, error))
        return false;
    terms->room = transfer->most_bytes ? transfer->most_bytes : room.free_bytes;
    terms->most_items = transfer->most_bytes ? UINT64_MAX : room.free_files;
    return true;
}

static bool relay(int stream, uint64_t room, struct error *error) {
    AUTO_FREE char *piece = memory_new(ARCHIVE_PIECE_SIZE);
    for (ssize_t count; (count = read(stream, piece, ARCHIVE_PIECE_SIZE)) > 0; room -= (uint64_t)count) {
        if ((uint64_t)count > room)
            return fail(error, "cannot write standard output: " ARCHIVE_TOO_LARGE);
        if (!descriptor_write(STDOUT_FILENO, (struct slice){piece, (size_t)count}))
            return fail(error, "cannot write standard output: %m");
    }
    return true;
}

static bool copy_to_standard_output(struct transfer *transfer, struct error *error) {
    struct receiver_terms terms = {.room = transfer->most_bytes ? transfer->most_bytes : UINT64_MAX};
    struct stat status;
    bool is_file = fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode);
    if ((is_file && !measure(transfer, "/proc/self/fd/1", &terms, error)) ||
        !transfer_start(transfer, (const char *[]){"netpolicy:read", transfer->inside_path, NULL},
                        STDOUT_FILENO, error) ||
        !relay(transfer->stream, terms.room, error))
        return false;
    transfer_await(transfer);
    return transfer_conclude(transfer, error);
}

static bool plan_receiver(struct transfer *transfer, struct receiver_orders *orders, struct error *error) {
    struct arena *arena = transfer->arena;
    const char *path = place_resolve(arena, transfer->host_path, error);
    if (!path)
        return false;
    AUTO_CLOSE int existing = place_open_folder(path);
    const char *folder = destination_choose(
        arena, path, existing >= 0, transfer_source_name(arena, transfer->inside_path), &orders->destination);
    if ((orders->destination.folder = place_open_folder(folder)) < 0)
        return fail(error, "cannot write %s: %m", transfer->host_path);
    orders->terms.needs_folder = existing < 0 && slice_ends_with(slice_of(transfer->host_path), SLICE("/"));
    orders->terms.takes_all = transfer->takes_all;
    orders->spared = (struct spared){arena, orders->destination.path, .takes_all = transfer->takes_all};
    spared_survey(&orders->spared, &transfer->guarded);
    return measure(transfer, folder, &orders->terms, error);
}

static pid_t start_receiver(struct transfer *transfer, struct receiver_orders *orders, struct error *error) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0) {
        error_set(error, "cannot make a pipe: %m");
        return -1;
    }
    AUTO_CLOSE int remarks = ends[1];
    transfer->from_receiver.pipe = ends[0];
    orders->stream = transfer->stream;
    orders->remarks = remarks;
    return receiver_spawn(orders, error);
}

static bool receive(struct transfer *transfer, struct receiver_orders *orders, struct error *error) {
    if (!transfer_start(transfer, (const char *[]){PACK_BUILTIN, transfer->inside_path, NULL}, STDOUT_FILENO,
                        error))
        return false;
    pid_t receiver = start_receiver(transfer, orders, error);
    if (receiver < 0)
        return false;
    transfer_await(transfer);
    int status = process_wait(receiver);
    if (status && status != W_EXITCODE(RECEIVER_CUT_SHORT, 0)) {
        error_set(error, "the process that writes the copy was ended");
        remarks_show(&transfer->from_receiver, "", WIFEXITED(status) ? error : NULL);
        return false;
    }
    remarks_show(&transfer->from_receiver, "", NULL);
    return transfer_conclude(transfer, error) && (!status || fail(error, "the copy was cut short"));
}

bool copy_out(struct transfer *transfer, struct error *error) {
    if (!transfer->host_path)
        return copy_to_standard_output(transfer, error);
    struct receiver_orders orders = {.destination.folder = -1};
    bool is_copied = plan_receiver(transfer, &orders, error) && receive(transfer, &orders, error);
    descriptor_close(&orders.destination.folder);
    return is_copied;
}
