#include "netpolicy/gate/files.h"

#include "base/file.h"
#include "netpolicy/gate/index.h"
#include "netpolicy/gate/judge.h"
#include "netpolicy/gate/locks.h"
#include "netpolicy/gate/settings.h"
#include "netpolicy/gate/tips.h"
#include "netpolicy/git/index.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Keeps the owner's permission to read, and drops the bits that would run a file as another user or group. */
mode_t gate_safe_mode(mode_t mode, bool is_folder) {
    return is_folder ? (mode & (ACCESSPERMS | S_ISGID)) | S_IRWXU : (mode & ACCESSPERMS) | S_IRUSR;
}

static struct draft *visible_draft(const struct gate_place *place) {
    return role_is_drafted(place->role) && (!place->is_lock || lock_file(place) >= 0) ? draft_find(place)
                                                                                      : NULL;
}

int gate_status(const struct gate_place *place, struct stat *status) {
    const struct draft *draft = visible_draft(place);
    if (draft)
        return draft_status(draft, status);
    if (place->role == ROLE_ABSENT)
        return ENOENT;
    int problem = place_status(place, status);
    if (place->role == ROLE_STAND_IN && !place->is_lock && (problem || !S_ISDIR(status->st_mode))) {
        if (problem && !place->stand_in.length)
            return problem;
        *status = (struct stat){.st_ino = 1,
                                .st_mode = S_IFREG | 0444 | (problem ? 0 : status->st_mode & 0111),
                                .st_nlink = 1,
                                .st_size = (off_t)place->stand_in.length};
        return 0;
    }
    if (problem || place->role != ROLE_SETTINGS || place->is_lock || !S_ISREG(status->st_mode))
        return problem;
    AUTO_BUFFER struct buffer shown = {0};
    problem = settings_show(place, &shown);
    status->st_size = (off_t)buffer_length(&shown);
    return problem;
}

static void list_draft(const struct gate_place *folder, const char *name, struct arena *arena,
                       entry_vector *entries) {
    struct gate_place place;
    if (place_find(&place, folder->gate, folder->folder, arena_format(arena, "%s/%s", folder->below, name)) !=
        0)
        return;
    const struct draft *draft = visible_draft(&place);
    struct entry *listed = draft ? entries_find(entries, name) : NULL;
    if (listed && draft->file < 0)
        *listed = entries->items[--entries->count];
    else if (!listed && draft && draft->file >= 0)
        vector_push(arena, entries, ((struct entry){name, DT_REG}));
}

int gate_list(const struct gate_place *place, struct arena *arena, entry_vector *entries) {
    if (place->role == ROLE_STAND_IN || place->role == ROLE_ABSENT)
        return 0;
    AUTO_CLOSE int folder = place_open(place, O_RDONLY | O_DIRECTORY, 0);
    if (folder < 0 || !folder_read(arena, folder, entries))
        return errno;
    string_vector names = {0};
    list_each (link, &place->gate->drafts) {
        const char *rest = path_below(place->path, CONTAINER_OF(link, struct draft, link)->path);
        if (rest && rest[0] && !strchr(rest + 1, '/'))
            vector_push(arena, &names, arena_format(arena, "%s", rest + 1));
    }
    vector_each (name, &names)
        list_draft(place, *name, arena, entries);
    return 0;
}

static int make_view(const struct gate_place *place, struct slice content, const struct stat *like,
                     struct open_file *file) {
    file->is_view = true;
    if (!(file->draft = draft_new(place, content, like->st_mode)))
        return errno;
    futimens(file->draft->file, (struct timespec[]){like->st_atim, like->st_mtim});
    file->draft->real = *like;
    return 0;
}

/* The latest view of the index is cached, since each git command reads it. */
static int open_index(const struct gate_place *place, int real, const struct stat *status,
                      struct open_file *file) {
    struct draft **latest = &place->gate->index_view;
    if (*latest && status_is_unchanged(&(*latest)->real, status)) {
        file->is_view = true;
        file->draft = draft_share(*latest);
        return 0;
    }
    AUTO_BUFFER struct buffer content = {0};
    draft_release(latest);
    if (status->st_size > GIT_INDEX_SIZE_LIMIT)
        return EFBIG;
    if (!descriptor_read_whole(real, &content))
        return EIO;
    index_make_view(place, &content);
    int problem = make_view(place, buffer_slice(&content), status, file);
    *latest = draft_share(file->draft);
    return problem;
}

static int open_for_reading(const struct gate_place *place, struct open_file *file) {
    struct stat status;
    struct draft *draft = visible_draft(place);
    if (draft) {
        file->draft = draft->file < 0 ? NULL : draft_share(draft);
        return file->draft ? 0 : ENOENT;
    }
    if (place->is_lock && (place->role == ROLE_SETTINGS || place->role == ROLE_STAND_IN))
        return EACCES; /* the host's git is writing the credentials there */
    if (place->role == ROLE_STAND_IN || place->role == ROLE_ABSENT) {
        int problem = gate_status(place, &status);
        return problem ? problem : make_view(place, place->stand_in, &status, file);
    }
    AUTO_CLOSE int real = place_open(place, O_RDONLY, 0);
    if (real < 0 || fstat(real, &status) < 0)
        return errno;
    if (!S_ISREG(status.st_mode))
        return EINVAL;
    if (place->role == ROLE_SETTINGS) {
        AUTO_BUFFER struct buffer shown = {0};
        int problem = settings_show(place, &shown);
        return problem ? problem : make_view(place, buffer_slice(&shown), &status, file);
    }
    if (place->role == ROLE_INDEX && !place->is_lock && index_needs_view(place))
        return open_index(place, real, &status, file);
    file->real = descriptor_take(&real);
    return 0;
}

int gate_read_whole(const struct gate_place *place, size_t limit, struct buffer *content, mode_t *mode) {
    struct open_file file = {.real = -1};
    struct stat status = {0};
    int problem = open_for_reading(place, &file);
    problem = problem ? problem : open_file_status(&file, &status);
    if (!problem && (size_t)status.st_size > limit)
        problem = EFBIG;
    if (!problem && !descriptor_read_whole(open_file_descriptor(&file), content))
        problem = EIO;
    *mode = status.st_mode;
    open_file_close(&file);
    return problem;
}

int gate_check_writing(const struct gate_place *place) {
    if (place->role == ROLE_REFUSED)
        return place_refuse(place, place->refusal);
    if (place->role == ROLE_STAND_IN || place->role == ROLE_ABSENT)
        return place_refuse(place, "the sandbox sees a stand-in for it");
    tips_note_writing(place);
    return 0;
}

static int open_draft(const struct gate_place *place, int flags, mode_t mode, struct open_file *file) {
    struct draft *draft = visible_draft(place);
    if (draft && draft->file >= 0) {
        file->draft = draft_share(draft);
        return 0;
    }
    AUTO_BUFFER struct buffer content = {0};
    struct stat status;
    int problem = place->is_lock ? ENOENT : gate_status(place, &status);
    if (!problem && !S_ISREG(status.st_mode))
        return EINVAL;
    if (!problem && !(flags & O_TRUNC))
        problem = gate_read_whole(place, GIT_INDEX_SIZE_LIMIT, &content, &mode);
    else if (!problem)
        mode = status.st_mode;
    AUTO_CLOSE int parent = problem == ENOENT && (flags & O_CREAT) ? place_open_parent(place) : -1;
    if (problem && parent < 0)
        return problem;
    if (!(file->draft = draft_new(place, buffer_slice(&content), mode)))
        return errno;
    file->draft->is_unjudged = parent >= 0;
    draft_show(file->draft, place);
    return 0;
}

static int open_lock(const struct gate_place *place, int flags, mode_t mode, struct open_file *file) {
    bool is_held = lock_file(place) >= 0;
    int problem = is_held && (flags & O_EXCL) ? EEXIST : 0;
    if (!is_held)
        problem = flags & O_CREAT ? lock_take(place, mode) : EEXIST;
    if (problem)
        return problem == EEXIST && !(flags & O_EXCL) ? place_refuse(place, "git outside holds this lock")
                                                      : problem;
    if (role_is_drafted(place->role))
        return open_draft(place, flags | O_CREAT, mode, file);
    file->real = fcntl(lock_file(place), F_DUPFD_CLOEXEC, 0);
    return file->real < 0 ? errno : 0;
}

/* Opens a read-only file for writing. gVisor does that, as root, to a file that it has just made. The kernel
 * has already checked the caller's permission. */
static int open_read_only_file(const struct gate_place *place, int flags) {
    AUTO_CLOSE int file = place_open(place, O_RDONLY, 0);
    struct stat status;
    if (fstat(file, &status) < 0 || fchmod(file, (status.st_mode & ACCESSPERMS) | S_IWUSR) < 0) {
        errno = EACCES;
        return -1;
    }
    int opened = place_open(place, flags, 0);
    fchmod(file, status.st_mode & ACCESSPERMS);
    return opened;
}

static int open_for_writing(const struct gate_place *place, int flags, mode_t mode, struct open_file *file) {
    struct stat status;
    int problem = gate_check_writing(place);
    if (problem || place->is_lock)
        return problem ? problem : open_lock(place, flags, mode, file);
    if (role_is_drafted(place->role))
        return (flags & O_EXCL) && gate_status(place, &status) == 0 ? EEXIST
                                                                    : open_draft(place, flags, mode, file);
    bool is_object = place->role == ROLE_OBJECT;
    if (flags & O_CREAT && place->role == ROLE_OTHER && place_status(place, &status) == ENOENT)
        place_note_own(place);
    int passed = (flags & (O_ACCMODE | O_APPEND | O_CREAT | O_EXCL)) | (is_object ? O_CREAT | O_EXCL : 0);
    file->real = place_open(place, passed, mode);
    if (file->real < 0 && errno == EACCES && !(passed & O_CREAT))
        file->real = open_read_only_file(place, passed);
    /* gVisor opens a file for writing to set its times, as git does to an object that it would write again.
     * Git does not mind the refusal, so only an open that shows a change is worth a notice. */
    if (file->real < 0 && is_object && errno == EEXIST && !(flags & O_EXCL))
        return flags & (O_TRUNC | O_APPEND) ? place_refuse(place, "git's objects never change") : EPERM;
    if (file->real < 0)
        return errno;
    return fstat(file->real, &status) == 0 && S_ISREG(status.st_mode) ? 0 : EINVAL;
}

int gate_open_file(const struct gate_place *place, int flags, mode_t mode, struct open_file *file) {
    *file = (struct open_file){
        .real = -1, .is_shared = place->role == ROLE_OTHER, .is_readable = (flags & O_ACCMODE) != O_WRONLY};
    if (!(flags & (O_ACCMODE | O_CREAT | O_TRUNC)))
        return open_for_reading(place, file);
    int problem = open_for_writing(place, flags, gate_safe_mode(mode, false), file);
    if (!problem) {
        list_append(&place->gate->writers, &file->writing);
        if (file->draft)
            file->draft->writers++;
        problem = flags & O_TRUNC ? open_file_resize(file, 0) : 0;
    }
    if (problem)
        open_file_close(file);
    return problem;
}

int open_file_share(const struct open_file *file, struct open_file *copy) {
    *copy = (struct open_file){.real = file->draft ? -1 : fcntl(file->real, F_DUPFD_CLOEXEC, 0),
                               .draft = draft_share(file->draft),
                               .is_view = file->is_view,
                               .is_shared = file->is_shared,
                               .is_readable = file->is_readable || file->draft};
    return copy->draft || copy->real >= 0 ? 0 : errno;
}

int open_file_descriptor(const struct open_file *file) {
    return file->draft ? file->draft->file : file->real;
}

int open_file_status(const struct open_file *file, struct stat *status) {
    if (file->draft)
        return draft_status(file->draft, status);
    return fstat(file->real, status) == 0 ? 0 : errno;
}

static bool may_write(const struct open_file *file) {
    return list_is_linked(&file->writing) && !file->is_sealed;
}

int open_file_resize(struct open_file *file, uint64_t size) {
    if (!may_write(file))
        return EPERM;
    if (!file->draft)
        return ftruncate(file->real, (off_t)size) == 0 ? 0 : errno;
    file->draft->is_unjudged = true;
    return draft_resize(file->draft, size);
}

int open_file_write(struct open_file *file, struct slice data, uint64_t offset) {
    if (!may_write(file))
        return EPERM;
    struct draft *draft = file->draft;
    int problem = draft ? open_file_resize(file, offset + data.length > draft->size ? offset + data.length
                                                                                    : draft->size)
                        : 0;
    while (data.length && !problem) {
        ssize_t count = pwrite(open_file_descriptor(file), data.data, data.length, (off_t)offset);
        if (count < 0)
            return errno;
        data = slice_skip(data, (size_t)count);
        offset += (size_t)count;
    }
    return problem;
}

int open_file_sync(struct open_file *file) {
    if (file->draft)
        file->draft->is_synced = true;
    return file->draft || fsync(file->real) == 0 ? 0 : errno;
}

int open_file_flush(struct open_file *file) {
    struct draft *draft = file->draft;
    struct gate_place place;
    if (!draft || !may_write(file) || !draft->is_unjudged || !draft->path ||
        place_find(&place, draft->gate, draft->folder, path_below(draft->folder->path, draft->path)) != 0 ||
        place.is_lock)
        return 0;
    int problem = judge_draft(&place, draft, NULL);
    draft_show(draft, &place);
    return problem;
}

void open_file_close(struct open_file *file) {
    open_file_flush(file); /* for writes through a mapping; nobody is left to hear of a refusal */
    if (file->draft && list_is_linked(&file->writing))
        file->draft->writers--;
    list_remove(&file->writing);
    draft_release(&file->draft);
    descriptor_close(&file->real);
}

void gate_seal(struct gate *gate, const struct stat *status) {
    list_each (link, &gate->writers) {
        struct open_file *file = CONTAINER_OF(link, struct open_file, writing);
        struct stat written;
        file->is_sealed |= open_file_status(file, &written) == 0 && file_is_same(&written, status);
    }
}
