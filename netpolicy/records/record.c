#include "netpolicy/records/record.h"

#include "base/file.h"
#include "base/folder.h"
#include "conf/model/locations.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *records_folder(struct arena *arena) {
    const char *state = location_launcher_state(arena);
    return state ? path_absolute(arena, state, "runs") : NULL;
}

static bool make_on_disk(struct record *record, struct arena *arena, const char *id,
                         const fact_vector *facts) {
    const char *folder = records_folder(arena);
    struct error unheeded;
    if (!folder || !location_make_launcher_folder(folder, &unheeded))
        return false;
    const char *path = path_absolute(arena, folder, id);
    int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    if (file < 0)
        return false;
    *record = (struct record){.file = file, .path = path};
    if (flock(file, LOCK_EX) == 0 && facts_write(file, facts->items, facts->count))
        return true;
    record_close(record, true);
    return false;
}

/* If the record cannot be made on disk, it is kept in memory. That fails only if every process of the run
 * crashes. */
bool record_make(struct record *record, struct arena *arena, const char *id, const fact_vector *facts,
                 struct error *error) {
    if (facts_find(facts, FACT_MOUNT, NULL) && make_on_disk(record, arena, id, facts))
        return true;
    AUTO_CLOSE int file = memfd_create("record", MFD_CLOEXEC);
    if (file < 0 || fcntl(file, F_SETFL, O_APPEND) < 0 || !facts_write(file, facts->items, facts->count))
        return fail(error, "cannot record what is in the mounts: %m");
    *record = (struct record){.file = descriptor_take(&file)};
    return true;
}

void record_close(struct record *record, bool is_done) {
    if (record->path && is_done)
        unlink(record->path);
    if (record->file)
        close(record->file);
    *record = (struct record){0};
}

void records_visit_abandoned(struct arena *arena, record_visitor *visit, void *context) {
    const char *path = records_folder(arena);
    AUTO_CLOSE int folder = path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    entry_vector entries = folder_list(arena, folder);
    vector_each (entry, &entries) {
        AUTO_CLOSE int file = openat(folder, entry->name, O_RDWR | O_APPEND | O_CLOEXEC);
        struct stat status;
        if (file >= 0 && flock(file, LOCK_EX | LOCK_NB) == 0 && fstat(file, &status) == 0 &&
            status.st_nlink && status.st_size)
            visit(&(struct record){.file = descriptor_take(&file),
                                   .path = path_absolute(arena, path, entry->name)},
                  context);
    }
}

bool records_any(bool (*test)(const fact_vector *facts, const void *context), const void *context) {
    AUTO_ARENA struct arena arena = {0};
    const char *path = records_folder(&arena);
    AUTO_CLOSE int folder = path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    entry_vector entries = folder_list(&arena, folder);
    vector_each (entry, &entries) {
        AUTO_ARENA struct arena scratch = {0};
        AUTO_CLOSE int file = openat(folder, entry->name, O_RDONLY | O_CLOEXEC);
        fact_vector facts = {0};
        facts_read(&scratch, file, &facts); /* one that has just gone has no facts */
        if (test(&facts, context))
            return true;
    }
    return false;
}
