#include "netpolicy/transfer/copy_in.h"

#include "base/file.h"
#include "init/archive/pack.h"
#include "init/archive/record.h"
#include "netpolicy/transfer/place.h"
#include "netpolicy/transfer/withheld.h"

#include <unistd.h>

#define STANDARD_INPUT "standard input"

struct source {
    int folder;
    const char *name;      /* in that folder */
    const char *path;      /* canonical */
    const char *copy_name; /* for the sandbox; empty for standard input */
};

/* A link at the end of the path is the thing to copy, unless a slash follows it. */
static bool find_source(struct arena *arena, const char *given, struct source *source, struct error *error) {
    source->copy_name = transfer_source_name(arena, given);
    bool is_entered = strcmp(source->copy_name, ".") == 0 || slice_ends_with(slice_of(given), SLICE("/"));
    const char *folder = place_resolve(arena, is_entered ? given : path_parent(arena, given), error);
    if (!folder)
        return false;
    source->name = is_entered ? "." : source->copy_name;
    source->path = is_entered ? folder : path_absolute(arena, folder, source->name);
    return (source->folder = place_open_folder(folder)) >= 0 || fail(error, "cannot read %s: %m", given);
}

static bool pack_standard_input(struct packing *packing) {
    struct stat status;
    const char *reason = fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode)
                             ? withheld_objection(packing->context, STANDARD_INPUT, STDIN_FILENO, &status)
                             : NULL;
    return reason ? fail(packing->error, "cannot read " STANDARD_INPUT ": %s", reason)
                  : archive_pack_bytes(packing, STDIN_FILENO, STANDARD_INPUT);
}

bool copy_in(struct transfer *transfer, struct error *error) {
    struct source source = {.folder = -1, .path = STANDARD_INPUT, .copy_name = ""};
    if (transfer->host_path && !find_source(transfer->arena, transfer->host_path, &source, error))
        return false;
    AUTO_CLOSE int folder = source.folder;
    if (!transfer_start(transfer,
                        (const char *[]){UNPACK_BUILTIN, transfer->inside_path, source.copy_name, NULL},
                        STDIN_FILENO, error))
        return false;
    struct withheld withheld = {transfer->arena, source.path, transfer->takes_all};
    struct packing packing = {transfer->stream, withheld_objection, &withheld, error};
    withheld_open(&withheld, &transfer->guarded);
    bool is_packed = transfer->host_path ? archive_pack(&packing, folder, source.name, source.path)
                                         : pack_standard_input(&packing);
    withheld_close(&withheld);
    transfer_await(transfer);
    return (is_packed || packing.is_unheard) && transfer_conclude(transfer, error) && is_packed;
}
