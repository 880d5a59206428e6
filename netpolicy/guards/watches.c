#include "netpolicy/guards/watches.h"

#include "base/file.h"
#include "base/system.h"
#include "netpolicy/mounts/covers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    ARRIVAL = IN_CREATE | IN_MOVED_TO,
    DEPARTURE = IN_DELETE | IN_MOVED_FROM,
    USE = IN_OPEN | IN_CLOSE_NOWRITE,
    FOLDER_LIMIT = 64 * 1024,
    PRUNING_INTERVAL = 256,
    SAVING_MS = 250, /* an editor or git takes a file away, and has written the new one within this time */
};

struct watched_folder {
    struct list link;
    int descriptor;
    int number;
    struct list spots;
};

/* A name in a folder, on the way to a cover or the covered name itself. */
struct spot {
    struct list link;
    struct spot *next; /* the next spot with the same name in this folder */
    struct watched_folder *folder;
    const struct fact *cover;
    char *name;
    const char *rest; /* of the path, after the name */
    bool is_editors_copy;

    struct list unsettled;
    /* The inotify events up to this byte count happened while the file had no cover. */
    uint64_t bare_until;
    uint64_t awaited_until; /* the file was removed, and is expected back by this time */
    uint64_t checked_at;    /* when check() is due, or 0 */
    bool is_doubtful;       /* git obeys the file, and the sandbox has had the chance to put its own here */
    bool awaits_maker;      /* the next opening is that of the program that made the file */
    unsigned arrivals;
    unsigned opens;
    unsigned reads;
};

/* A cover's text has three parts: the mount's path in the sandbox, the cover's path below that, and the
 * stand-in's content. */
static struct slice cover_text(const struct fact *cover, unsigned index) {
    struct slice text = cover->text;
    for (; index; index--)
        slice_take_until(&text, 0);
    return text;
}

static bool hides_secret(const struct spot *spot) {
    return spot->cover->number & COVERS_SECRET;
}

static void note_uncovered(const struct watches *watches, const struct fact *cover) {
    if (!(cover->number & COVERS_SECRET) || cover->number & COVERS_OBEYED)
        facts_write(
            watches->record,
            &(struct fact){
                .kind = FACT_UNCOVERED, .mount = cover->mount, .path = cover->path, .number = cover->number},
            1);
}

static void raise_alarm(const struct watches *watches, const struct fact *cover, const char *why) {
    note_uncovered(watches, cover);
    notices_add(watches->notices, NOTICE_FAILED, cover->path, "the sandbox was ended, because %s", why);
}

enum cover_state {
    WAS_COVERED,
    WAS_MISSING,
    WAS_BARE,
};

static enum cover_state cover_again(const struct watches *watches, const struct spot *spot) {
    struct statx status;
    int folder = spot->folder->descriptor;
    if (statx(folder, spot->name, AT_SYMLINK_NOFOLLOW, 0, &status) < 0)
        return WAS_MISSING;
    if (status.stx_attributes & STATX_ATTR_MOUNT_ROOT)
        return WAS_COVERED;
    AUTO_CLOSE int target = openat(folder, spot->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct slice content = spot->is_editors_copy ? SLICE("") : cover_text(spot->cover, 2);
    if (spot->cover->number & COVERS_FOR_GOOD)
        raise_alarm(watches, spot->cover,
                    "this was replaced outside, and under gVisor it cannot be covered again");
    else if (target >= 0 &&
             !(hides_secret(spot) ? cover_with_stand_in(watches->workshop, target, content)
                                  : cover_read_only(target)) &&
             errno != ENOENT)
        raise_alarm(watches, spot->cover, "this was replaced outside, and could not be covered again");
    return WAS_BARE;
}

static struct slice number_key(const int *number) {
    return (struct slice){(const char *)number, sizeof *number};
}

/* Drops the folders that were removed. Our descriptor would otherwise keep each one, and its watch, alive. */
static void prune(struct watches *watches) {
    list_each (link, &watches->folders) {
        struct watched_folder *folder = CONTAINER_OF(link, struct watched_folder, link);
        struct stat status;
        if (fstat(folder->descriptor, &status) < 0 || status.st_nlink)
            continue;
        list_each (inner, &folder->spots) {
            struct spot *spot = CONTAINER_OF(inner, struct spot, link);
            table_remove(&watches->spots_by_name, folder, slice_of(spot->name));
            list_remove(&spot->unsettled);
            free(spot->name);
            free(spot);
        }
        table_remove(&watches->folders_by_number, NULL, number_key(&folder->number));
        list_remove(link);
        close(folder->descriptor);
        free(folder);
        watches->folder_count--;
    }
}

static struct watched_folder *watch_folder(struct watches *watches, int descriptor, uint32_t events) {
    errno = ENOSPC;
    int number = watches->folder_count < FOLDER_LIMIT && fchdir(descriptor) == 0
                     ? inotify_add_watch(watches->inotify, ".", events | IN_MASK_ADD | IN_EXCL_UNLINK)
                     : -1;
    struct watched_folder *folder = table_get(&watches->folders_by_number, NULL, number_key(&number));
    int kept = number < 0 || folder ? -1 : fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (kept < 0)
        return folder;
    folder = memory_new(sizeof *folder);
    *folder = (struct watched_folder){.descriptor = kept, .number = number};
    table_put(&watches->folders_by_number, NULL, number_key(&number), folder);
    list_append(&watches->folders, &folder->link);
    watches->folder_count++;
    return folder;
}

static struct spot *find_spot(const struct watches *watches, const struct watched_folder *folder,
                              const struct fact *cover, const char *name) {
    struct spot *spot = table_get(&watches->spots_by_name, folder, slice_of(name));
    while (spot && spot->cover != cover)
        spot = spot->next;
    return spot;
}

static struct spot *add_spot(struct watches *watches, struct watched_folder *folder, const struct fact *cover,
                             const char *name, const char *rest) {
    struct spot *first = table_get(&watches->spots_by_name, folder, slice_of(name));
    struct spot *spot = find_spot(watches, folder, cover, name);
    if (spot)
        return spot;
    spot = memory_new(sizeof *spot);
    *spot = (struct spot){
        .next = first, .folder = folder, .cover = cover, .name = memory_format("%s", name), .rest = rest};
    table_remove(&watches->spots_by_name, folder, slice_of(name));
    table_put(&watches->spots_by_name, folder, slice_of(name), spot);
    list_append(&folder->spots, &spot->link);
    if (cover->number & COVERS_REMOVABLE && !rest[0] && !watches_know_name(watches, name))
        table_put(&watches->removable_names, NULL, slice_of(name), watches);
    return spot;
}

/* Editors keep a copy of what they edit beside it. */
static void add_editors_copies(struct watches *watches, const struct spot *original) {
    const char *name = original->name;
    char *names[] = {memory_format("%s~", name), memory_format("%s%s.swp", name[0] == '.' ? "" : ".", name),
                     memory_format("#%s#", name)};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        add_spot(watches, original->folder, original->cover, names[i], "")->is_editors_copy = true;
        free(names[i]);
    }
}

static void doubt(const struct watches *watches, struct spot *spot) {
    note_uncovered(watches, spot->cover);
    spot->is_doubtful = spot->cover->number & COVERS_OBEYED;
}

/* The check is delayed, so that whoever is writing the file can finish. */
static void check_soon(struct watches *watches, struct spot *spot) {
    if (!spot->checked_at)
        spot->checked_at = clock_now() + SAVING_MS;
    list_append(&watches->unsettled, &spot->unsettled);
}

static void follow(struct watches *watches, int descriptor, const struct fact *cover, const char *path);

static void enter(struct watches *watches, const struct spot *spot) {
    AUTO_CLOSE int inner =
        openat(spot->folder->descriptor, spot->name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (inner >= 0)
        follow(watches, inner, spot->cover, spot->rest);
}

static void follow(struct watches *watches, int descriptor, const struct fact *cover, const char *path) {
    AUTO_FREE char *name = memory_format("%.*s", (int)strcspn(path + 1, "/"), path + 1);
    const char *rest = path + 1 + strlen(name);
    struct watched_folder *folder =
        watch_folder(watches, descriptor, ARRIVAL | DEPARTURE | (rest[0] ? 0 : USE));
    if (!folder) {
        AUTO_FREE char *why = memory_format("its folder cannot be watched: %m%s",
                                            errno == ENOSPC ? " (see fs.inotify.max_user_watches)" : "");
        raise_alarm(watches, cover, why);
        return;
    }
    bool is_new = !find_spot(watches, folder, cover, name);
    struct spot *spot = add_spot(watches, folder, cover, name, rest);
    if (watches->has_started && is_new) { /* the folder was replaced */
        doubt(watches, spot);
        check_soon(watches, spot);
    }
    if (rest[0]) {
        enter(watches, spot);
        return;
    }
    if ((cover->number & (COVERS_SECRET | COVERS_FOR_GOOD)) == COVERS_SECRET)
        add_editors_copies(watches, spot);
    if ((!spot->is_doubtful || hides_secret(spot)) && cover_again(watches, spot) == WAS_BARE &&
        watches->has_started)
        notices_add(watches->notices, NOTICE_CHANGED, cover->path,
                    "its folder was replaced, so it was without its cover for a moment");
}

void watches_add(struct watches *watches, const struct fact *cover) {
    AUTO_CLOSE int top = open(cover_text(cover, 0).data, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (top >= 0)
        follow(watches, top, cover, cover_text(cover, 1).data);
}

static void on_arrival(struct watches *watches, struct spot *spot, uint32_t mask, size_t unread) {
    if (spot->is_doubtful)
        check_soon(watches, spot);
    if (spot->rest[0])
        enter(watches, spot);
    if ((spot->is_doubtful && !hides_secret(spot)) || spot->rest[0])
        return;
    /* If the file is gone again, later events tell how. */
    bool was_bare = cover_again(watches, spot) != WAS_COVERED;
    int queued = 0;
    spot->awaited_until = 0;
    if (spot->is_editors_copy || !(was_bare || spot->bare_until))
        return;
    spot->awaits_maker = mask & IN_CREATE;
    spot->arrivals++;
    if (was_bare && ioctl(watches->inotify, FIONREAD, &queued) == 0)
        spot->bare_until = watches->bytes_heard + unread + (unsigned)queued;
    list_append(&watches->unsettled, &spot->unsettled);
}

static void on_departure(struct watches *watches, struct spot *spot, uint32_t mask) {
    spot->opens += hides_secret(spot) && spot->bare_until &&
                   mask & IN_MOVED_FROM; /* it could be read under its new name */
    if (spot->is_editors_copy)
        return;
    if (spot->rest[0] || (mask & IN_DELETE && spot->cover->number & COVERS_OBEYED)) {
        doubt(watches, spot);
        return;
    }
    spot->awaited_until = clock_now() + SAVING_MS;
    list_append(&watches->unsettled, &spot->unsettled);
}

static void on_event(struct watches *watches, struct spot *spot, uint32_t mask, size_t unread) {
    if (table_get(&watches->removed, spot->cover, SLICE("")))
        return;
    if (mask & ARRIVAL)
        on_arrival(watches, spot, mask, unread);
    else if (mask & DEPARTURE)
        on_departure(watches, spot, mask);
    else if (watches->bytes_heard > spot->bare_until)
        return;
    else if (mask & IN_CLOSE_NOWRITE)
        spot->reads++;
    else if (spot->awaits_maker)
        spot->awaits_maker = false;
    else
        spot->opens++;
}

/* Ends the sandbox if the file was used while it had no cover. Inotify does not say who opened a file, so
 * every opening counts except the one that made it. */
static void judge(const struct watches *watches, struct spot *spot) {
    if (hides_secret(spot) && (spot->opens || spot->reads))
        raise_alarm(watches, spot->cover,
                    "this was replaced outside and then opened before it was covered again; if the sandbox "
                    "did that, it has seen the content");
    if (!hides_secret(spot) && (spot->opens > spot->reads || spot->arrivals > 1))
        raise_alarm(watches, spot->cover,
                    "this was replaced outside and may have been written before it was read-only again");
    spot->bare_until = 0;
    spot->opens = spot->reads = spot->arrivals = 0;
}

static void check(const struct watches *watches, struct spot *spot) {
    spot->checked_at = 0;
    if (!spot->is_doubtful)
        return;
    spot->is_doubtful = spot->rest[0] || cover_again(watches, spot) == WAS_MISSING;
    if (!watches->is_known(watches, spot->cover))
        raise_alarm(watches, spot->cover,
                    "git obeys this, and after it was removed outside, it came back with content that none "
                    "of your commits has");
}

static int settle(struct watches *watches) {
    int wait = -1;
    uint64_t now = clock_now();
    list_each (link, &watches->unsettled) {
        struct spot *spot = CONTAINER_OF(link, struct spot, unsettled);
        if (spot->bare_until && watches->bytes_heard >= spot->bare_until)
            judge(watches, spot);
        if (spot->awaited_until && now >= spot->awaited_until) {
            spot->awaited_until = 0;
            doubt(watches, spot);
        }
        if (spot->checked_at && now >= spot->checked_at)
            check(watches, spot);
        if (spot->bare_until || spot->awaited_until || spot->checked_at)
            wait = spot->bare_until || !wait ? 0 : SAVING_MS / 10;
        else
            list_remove(link);
    }
    return wait;
}

/* Events were lost, so a file that is found without its cover may have been uncovered for a long time. */
static void check_all(struct watches *watches) {
    list_each (link, &watches->folders)
        list_each (inner, &CONTAINER_OF(link, struct watched_folder, link)->spots) {
            struct spot *spot = CONTAINER_OF(inner, struct spot, link);
            if (table_get(&watches->removed, spot->cover, SLICE("")))
                continue;
            if (spot->is_doubtful)
                check_soon(watches, spot);
            if (spot->rest[0])
                enter(watches, spot);
            else if ((cover_again(watches, spot) == WAS_BARE || spot->bare_until) && !spot->is_editors_copy)
                raise_alarm(watches, spot->cover,
                            "this was replaced outside while too much happened in its folder to follow");
        }
}

int watches_handle(struct watches *watches) {
    alignas(struct inotify_event) char events[16 * 1024];
    size_t folders_before = watches->folder_count;
    ssize_t size = read(watches->inotify, events, sizeof events);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (void *)(events + at);
        at += (ssize_t)(sizeof *event + event->len);
        watches->bytes_heard += sizeof *event + event->len;
        if (event->mask & IN_Q_OVERFLOW)
            check_all(watches);
        struct watched_folder *folder = table_get(&watches->folders_by_number, NULL, number_key(&event->wd));
        for (struct spot *spot = folder && event->len
                                     ? table_get(&watches->spots_by_name, folder, slice_of(event->name))
                                     : NULL;
             spot; spot = spot->next)
            on_event(watches, spot, event->mask, (size_t)(size - at));
    }
    int wait = settle(watches);
    if (watches->folder_count / PRUNING_INTERVAL > folders_before / PRUNING_INTERVAL)
        prune(watches);
    return size > 0 ? 0 : wait;
}

bool watches_know_name(const struct watches *watches, const char *name) {
    return table_get(&watches->removable_names, NULL, slice_of(name));
}

int watches_give_up_cover(struct watches *watches, const struct stat *wanted, const char *name) {
    list_each (link, &watches->folders) {
        struct watched_folder *folder = CONTAINER_OF(link, struct watched_folder, link);
        struct stat status;
        for (const struct spot *spot = table_get(&watches->spots_by_name, folder, slice_of(name)); spot;
             spot = spot->next) {
            if (spot->rest[0] || !(spot->cover->number & COVERS_REMOVABLE) ||
                table_get(&watches->removed, spot->cover, SLICE("")) ||
                fstat(folder->descriptor, &status) < 0 || !file_is_same(&status, wanted))
                continue;
            if (!spot->is_editors_copy)
                table_put(&watches->removed, spot->cover, SLICE(""), watches);
            return folder->descriptor;
        }
    }
    return -1;
}
