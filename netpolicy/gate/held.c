#include "netpolicy/gate/held.h"

#include "base/file.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* What the real file held before the gate took it away. */
struct former {
    struct list link;
    struct draft *replaced; /* the user's own edit, which `git stash pop` writes again */
    struct draft *removed;  /* git removes a file before it writes the new one, which may then be held */
};

static struct former *former_at(const struct gate_place *place) {
    struct gate *gate = place->gate;
    struct former *former = table_get(&gate->formers_by_path, NULL, slice_of(place->path));
    if (!former) {
        former = memory_new(sizeof *former);
        table_put(&gate->formers_by_path, NULL, slice_of(place->path), former);
        list_append(&gate->formers, &former->link);
    }
    return former;
}

void held_forget_all(struct gate *gate) {
    list_each (link, &gate->formers) {
        struct former *former = CONTAINER_OF(link, struct former, link);
        list_remove(link);
        draft_release(&former->replaced);
        draft_release(&former->removed);
        free(former);
    }
    table_free(&gate->formers_by_path);
}

/* A link's content is its target. NULL if there is neither a file nor a link. */
static struct draft *load_real(const struct gate_place *place, struct stat *status) {
    AUTO_BUFFER struct buffer content = {0};
    AUTO_CLOSE int link = place_open(place, O_PATH, 0);
    if (fstat(link, status) < 0)
        return NULL;
    ssize_t length =
        S_ISLNK(status->st_mode) ? readlinkat(link, "", buffer_reserve(&content, PATH_MAX), PATH_MAX) : 0;
    buffer_commit(&content, length > 0 ? (size_t)length : 0);
    bool is_read = length > 0 || (S_ISREG(status->st_mode) && place_read(place, strlen(place->path), "",
                                                                         DRAFT_SIZE_LIMIT, &content) == 0);
    return is_read ? draft_new(place, buffer_slice(&content), status->st_mode) : NULL;
}

static bool are_alike(const struct draft *a, const struct draft *b) {
    AUTO_BUFFER struct buffer first = {0};
    AUTO_BUFFER struct buffer second = {0};
    return a && b && a->size == b->size && !((a->mode ^ b->mode) & S_IXUSR) &&
           descriptor_read_whole(a->file, &first) && descriptor_read_whole(b->file, &second) &&
           slice_equals(buffer_slice(&first), buffer_slice(&second));
}

static int install(const struct gate_place *place, const struct draft *draft) {
    char name[] = ".netpolicy-00000000";
    random_hex(strchr(name, '0'), strlen(strchr(name, '0')));
    AUTO_BUFFER struct buffer content = {0};
    AUTO_CLOSE int parent = place_open_parent(place);
    AUTO_CLOSE int file =
        parent < 0 ? -1 : openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, draft->mode);
    if (file >= 0 && descriptor_read_whole(draft->file, &content) &&
        descriptor_write(file, buffer_slice(&content)) && renameat(parent, name, parent, place->name) == 0)
        return 0;
    int problem = errno;
    unlinkat(parent, name, 0);
    return problem;
}

int held_judge(const struct gate_place *place, struct draft *draft) {
    struct stat status = {0};
    AUTO_DRAFT struct draft *real = load_real(place, &status);
    if (S_ISREG(status.st_mode) && are_alike(real, draft))
        return 0;
    struct former *former = table_get(&place->gate->formers_by_path, NULL, slice_of(place->path));
    draft->differs = place->role == ROLE_HOOK || !((former && are_alike(former->replaced, draft)) ||
                                                   place->gate->is_known(place->path, draft->file));
    if (draft->differs)
        return former && former->removed && !status.st_mode ? install(place, former->removed) : 0;
    if (real && S_ISREG(status.st_mode) && !place->gate->is_known(place->path, real->file)) {
        draft_release(&former_at(place)->replaced);
        former_at(place)->replaced = draft_share(real);
    }
    return install(place, draft);
}

int held_hide(const struct gate_place *place) {
    AUTO_DRAFT struct draft *removal = draft_new_removal(place);
    if (!removal)
        return errno;
    removal->differs = true;
    draft_show(removal, place);
    return 0;
}

int held_remove(const struct gate_place *place) {
    struct stat status = {0};
    AUTO_DRAFT struct draft *real = load_real(place, &status);
    if (!status.st_mode)
        return 0;
    if (place->role != ROLE_PROJECT || !real || !place->gate->is_known(place->path, real->file))
        return held_hide(place);
    draft_release(&former_at(place)->removed);
    former_at(place)->removed = S_ISREG(status.st_mode) ? draft_share(real) : NULL;
    return place_remove(place, 0);
}

bool held_may_link(const struct gate_place *place, const char *target) {
    AUTO_DRAFT struct draft *text =
        place->role == ROLE_PROJECT ? draft_new(place, slice_of(target), 0) : NULL;
    return text && place->gate->is_known(place->path, text->file);
}
