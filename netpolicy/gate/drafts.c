#include "netpolicy/gate/drafts.h"

#include "base/file.h"
#include "netpolicy/git/config.h"
#include "netpolicy/git/index.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    DRAFT_COUNT_LIMIT = 4096,
    DRAFT_BYTES_LIMIT = 2 * GIT_INDEX_SIZE_LIMIT,
};

static size_t size_limit(enum role role) {
    if (role == ROLE_INDEX)
        return GIT_INDEX_SIZE_LIMIT;
    return role_is_held(role) ? DRAFT_SIZE_LIMIT : GIT_CONFIG_SIZE_LIMIT;
}

struct draft *draft_new_removal(const struct gate_place *place) {
    if (place->gate->draft_count == DRAFT_COUNT_LIMIT) {
        place_refuse(place, "the sandbox has changed too many settings and hooks");
        errno = EDQUOT;
        return NULL;
    }
    struct draft *draft = memory_new(sizeof *draft);
    *draft = (struct draft){
        .gate = place->gate, .references = 1, .file = -1, .size_limit = size_limit(place->role)};
    place->gate->draft_count++;
    return draft;
}

struct draft *draft_new(const struct gate_place *place, struct slice content, mode_t mode) {
    struct draft *draft = draft_new_removal(place);
    if (!draft)
        return NULL;
    draft->mode = mode & ACCESSPERMS;
    draft->file = memfd_create("draft", MFD_CLOEXEC);
    int problem = draft->file < 0 ? errno : draft_resize(draft, content.length);
    if (!problem && descriptor_write(draft->file, content))
        return draft;
    problem = problem ? problem : errno;
    draft_release(&draft);
    errno = problem;
    return NULL;
}

struct draft *draft_share(struct draft *draft) {
    if (draft)
        draft->references++;
    return draft;
}

void draft_release(struct draft **reference) {
    struct draft *draft = *reference;
    *reference = NULL;
    if (!draft || --draft->references)
        return;
    draft->gate->draft_count--;
    draft->gate->draft_bytes -= draft->size;
    descriptor_close(&draft->file);
    free(draft);
}

int draft_resize(struct draft *draft, uint64_t size) {
    size_t others = draft->gate->draft_bytes - draft->size;
    if (size > draft->size_limit)
        return EFBIG;
    if (others + size > DRAFT_BYTES_LIMIT)
        return EDQUOT;
    if (ftruncate(draft->file, (off_t)size) < 0)
        return errno;
    draft->size = size;
    draft->gate->draft_bytes = others + size;
    return 0;
}

int draft_status(const struct draft *draft, struct stat *status) {
    if (draft->file < 0)
        return ENOENT;
    if (fstat(draft->file, status) < 0)
        return errno;
    status->st_mode = S_IFREG | draft->mode;
    status->st_nlink = 1;
    return 0;
}

void draft_withdraw(struct draft *draft) {
    if (!draft || !draft->path)
        return;
    table_remove(&draft->gate->drafts_by_path, NULL, slice_of(draft->path));
    list_remove(&draft->link);
    free(draft->path);
    draft->path = NULL;
    draft_release(&draft);
}

static struct stat real_status(const struct gate_place *place) {
    struct stat status;
    return place_status(place, &status) == 0 ? status : (struct stat){0};
}

void draft_show(struct draft *draft, const struct gate_place *place) {
    struct gate *gate = draft->gate;
    draft_share(draft);
    draft_withdraw(table_get(&gate->drafts_by_path, NULL, slice_of(place->path)));
    draft->folder = place->folder;
    draft->path = memory_format("%s", place->path);
    draft->real = real_status(place);
    table_put(&gate->drafts_by_path, NULL, slice_of(draft->path), draft);
    list_append(&gate->drafts, &draft->link);
}

bool status_is_unchanged(const struct stat *before, const struct stat *now) {
    return file_is_same(before, now) && before->st_size == now->st_size &&
           before->st_ctim.tv_sec == now->st_ctim.tv_sec && before->st_ctim.tv_nsec == now->st_ctim.tv_nsec;
}

struct draft *draft_find(const struct gate_place *place) {
    struct draft *draft = table_get(&place->gate->drafts_by_path, NULL, slice_of(place->path));
    if (!draft || draft->writers || place->is_lock)
        return draft;
    struct stat now = real_status(place);
    draft->is_superseded |= !status_is_unchanged(&draft->real, &now);
    if (draft->differs && !draft->is_superseded)
        return draft;
    /* A held draft that differs stays, to be set aside at the end. */
    if (!draft->differs || !role_is_held(place->role))
        draft_withdraw(draft);
    return NULL;
}
