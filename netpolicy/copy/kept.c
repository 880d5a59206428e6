#include "netpolicy/copy/kept.h"

#include "base/folder.h"
#include "netpolicy/copy/manifest.h"

static void remove_stale_scratch(struct copy *copy) {
    entry_vector entries = folder_list(&copy->arena, copy->data);
    vector_each (entry, &entries)
        if (strncmp(entry->name, "scratch-", strlen("scratch-")) == 0)
            folder_remove(copy->data, entry->name);
}

enum settlement kept_load(struct copy *copy, struct error *error) {
    if (!copy_open_folders(copy, error))
        return SETTLED_FAILED;
    enum settlement settlement = SETTLED_NOTHING;
    if (copy->is_locked) {
        remove_stale_scratch(copy);
        settlement = journal_settle(copy, error);
    }
    if (settlement != SETTLED_NOTHING && settlement != SETTLED_FAILED)
        log_line("an accept of '%s' was cut short, and is now %s", copy->name,
                 settlement == SETTLED_UNDONE ? "undone" : "finished");
    return settlement >= SETTLED_REMOVED || manifest_read(copy, error) ? settlement : SETTLED_FAILED;
}

enum settlement kept_open(struct copy *copy, const char *name, enum store_access access,
                          struct error *error) {
    return store_open(copy, name, access, error) ? kept_load(copy, error) : SETTLED_FAILED;
}

bool kept_discard(const char *name, struct error *error) {
    AUTO_COPY struct copy copy;
    copy_init(&copy);
    return store_open(&copy, name, STORE_WRITE, error) &&
           (kept_load(&copy, error) == SETTLED_REMOVED ||
            (!journal_is_open(&copy) && store_remove(&copy, error)));
}
