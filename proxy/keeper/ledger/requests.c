/* An account's file is a header and a ring with the time of each request. It does not depend on the limit, so
 * policies with different limits can share it. Request N may go once request N - limit is a period old.
 *
 * Times are written before the header that counts them, so a process may die at any point. Waiting for the
 * disk at each request would be slow, so each sync reserves places for the next few requests. After a reboot,
 * all reserved places count as used. */
#include "proxy/keeper/ledger/requests.h"

#include "base/folder.h"
#include "base/system.h"
#include "proxy/keeper/ledger/folder.h"

#include <fcntl.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#define MAGIC "credproxy ledger"
#define SWEEP_MARK "swept"

enum {
    FORMAT_VERSION = 1,
    RING_SIZE = 1 << 20, /* more than the highest rate, one batch and one reserve together */
    RESERVE_LIMIT = 16384,
    SHORTEST_RESERVE_MS = 10 * SECONDS,
    SHORTEST_MEMORY_MS = 24 * 60 * MINUTES, /* so that a change from 2/h to 2/d finds the day's requests */
    SWEEP_INTERVAL_SECONDS = 3600,
};

/* Numbers are little-endian, and times are milliseconds since 1970. */
struct header {
    char magic[sizeof MAGIC - 1];
    uint64_t version;
    uint64_t needed_until;
    uint64_t total;
    uint64_t reserved_total; /* the places up to this one are synced to the disk */
    uint64_t reserved_until; /* the time that is written in the reserved places */
    char boot[40];
};

struct book {
    int file;
    struct digest_text name;
    struct header header;
};

static off_t place_of(uint64_t request) {
    return (off_t)(sizeof(struct header) + request % RING_SIZE * sizeof(uint64_t));
}

static bool write_header(const struct book *book) {
    return ledger_write(book->file, &book->header, sizeof book->header, 0);
}

static bool write_times(const struct book *book, uint64_t from, uint64_t to, uint64_t time) {
    uint64_t times[512];
    while (from < to) {
        size_t count = MIN(MIN(to - from, COUNT_OF(times)), RING_SIZE - from % RING_SIZE);
        for (size_t i = 0; i < count; i++)
            times[i] = time;
        if (!ledger_write(book->file, times, count * sizeof time, place_of(from)))
            return false;
        from += count;
    }
    return true;
}

static bool is_ours(const struct header *header) {
    return memcmp(header->magic, MAGIC, sizeof header->magic) == 0 && header->version == FORMAT_VERSION;
}

/* Deletes the accounts that no longer limit anyone, at most once an hour. Errors are ignored, since the next
 * sweep tries again. */
static void sweep(int folder) {
    struct stat mark;
    if (fstatat(folder, SWEEP_MARK, &mark, AT_SYMLINK_NOFOLLOW) == 0 &&
        time(NULL) < mark.st_mtime + SWEEP_INTERVAL_SECONDS)
        return;
    unlinkat(folder, SWEEP_MARK, 0);
    mknodat(folder, SWEEP_MARK, S_IFREG | 0600, 0);
    AUTO_ARENA struct arena arena = {0};
    entry_vector entries = folder_list(&arena, folder);
    vector_each (entry, &entries) {
        AUTO_CLOSE int file = openat(folder, entry->name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
        struct header header;
        ssize_t size = file < 0 ? -1 : pread(file, &header, sizeof header, 0);
        if ((size == 0 && strcmp(entry->name, SWEEP_MARK) != 0) ||
            (size == sizeof header && is_ours(&header) && header.needed_until < ledger_now()))
            unlinkat(folder, entry->name, 0);
    }
}

static bool read_boot(struct header *fresh) {
    static char boot[sizeof fresh->boot];
    AUTO_CLOSE int file = boot[0] ? -1 : open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (!boot[0] && (file < 0 || read(file, boot, sizeof boot) < 0))
        return false;
    memcpy(fresh->boot, boot, sizeof boot);
    return true;
}

/* Counts the reserved places as used after a reboot, since a power cut may have lost the requests that were
 * not synced. */
static bool count_reserve(struct book *book, const struct header *fresh) {
    struct header *header = &book->header;
    if (!write_times(book, header->total, header->reserved_total, header->reserved_until))
        return false;
    header->total = MAX(header->total, header->reserved_total);
    memcpy(header->boot, fresh->boot, sizeof header->boot);
    return write_header(book);
}

static bool book_open(struct book *book, const struct ledger *ledger, struct error *error) {
    static const struct header blank;
    struct header fresh = {.magic = MAGIC, .version = FORMAT_VERSION};
    struct header *header = &book->header;
    off_t size = 0;
    if (!read_boot(&fresh))
        return fail(error, "cannot read the kernel's boot_id: %m");
    if ((book->file = ledger_open_file(ledger, NULL, book->name.hex, &size, error)) < 0)
        return false;
    if (pread(book->file, header, sizeof *header, 0) < 0)
        return fail(error, "%m");
    if (memcmp(header, &blank, sizeof blank) == 0)
        *header = fresh;
    if (memcmp(header->magic, MAGIC, sizeof header->magic) == 0 && header->version > FORMAT_VERSION)
        return fail(error, "a later release wrote it");
    if (!is_ours(header) || header->reserved_total > header->total + RESERVE_LIMIT)
        return fail(error, "it is damaged; delete it to count afresh");
    return memcmp(header->boot, fresh.boot, sizeof fresh.boot) == 0 || count_reserve(book, &fresh) ||
           fail(error, "%m");
}

static bool find_room(const struct book *book, const struct quota *quota, uint64_t now,
                      struct allowance *allowance, struct error *error) {
    uint64_t total = book->header.total;
    uint64_t wait_ms = quota->period_ms;
    uint64_t room = total < quota->count ? quota->count - total : 0;
    for (; room < MIN(MAX(allowance->requests, 1), quota->count); room++) {
        uint64_t time = 0; /* stays 0 if a power cut lost this place, whose request then never went out */
        if (pread(book->file, &time, sizeof time, place_of(total + room - quota->count)) < 0)
            return fail(error, "%m");
        if (time + quota->period_ms > now) {
            wait_ms = time + quota->period_ms - now;
            break;
        }
    }
    if (room > allowance->requests || (room && room == allowance->requests))
        return true;
    allowance->requests = room;
    allowance->wait_ms = room ? wait_ms : MAX(wait_ms, allowance->wait_ms);
    return true;
}

static bool record(struct book *book, int folder, const struct account *account, uint64_t count,
                   uint64_t now) {
    const struct quota *quota = account->quota;
    struct header *header = &book->header;
    uint64_t first = header->total;
    header->total += count;
    bool must_sync =
        account->is_durable && (header->total > header->reserved_total || now > header->reserved_until);
    if (must_sync) {
        uint64_t span_ms = MAX(quota->period_ms / 100, SHORTEST_RESERVE_MS);
        uint64_t places = MIN(quota->count * span_ms / quota->period_ms, RESERVE_LIMIT);
        header->reserved_total = header->total + places;
        header->reserved_until = now + span_ms;
    }
    uint64_t memory_ms = MAX(quota->period_ms, account->is_durable ? SHORTEST_MEMORY_MS : 0);
    header->needed_until = MAX(header->needed_until, MAX(now, header->reserved_until) + memory_ms);
    if (!write_times(book, first, header->total, now))
        return false;
    if (!must_sync)
        return write_header(book);
    return write_times(book, header->total, header->reserved_total, header->reserved_until) &&
           write_header(book) && fdatasync(book->file) == 0 && (first || fsync(folder) == 0);
}

bool ledger_take(const char *state, const struct account *accounts, size_t count, uint64_t wanted,
                 struct allowance *allowance, struct error *error) {
    AUTO_LEDGER struct ledger ledger;
    bool is_sound = ledger_open(&ledger, state, error);
    struct book books[LEDGER_ACCOUNT_LIMIT];
    uint64_t now = ledger_now();
    size_t opened = 0;
    *allowance = (struct allowance){.requests = wanted};
    for (; is_sound && opened < count; opened++) {
        struct book *book = &books[opened];
        *book = (struct book){.file = -1, .name = digest_as_text(accounts[opened].name)};
        is_sound = (book_open(book, &ledger, error) &&
                    find_room(book, accounts[opened].quota, now, allowance, error)) ||
                   fail_within(error, "cannot use %s/%s", ledger.path, book->name.hex);
    }
    bool has_grown = false;
    for (size_t i = 0; i < opened; i++) {
        has_grown |= is_sound && !books[i].header.total;
        if (is_sound && allowance->requests &&
            !record(&books[i], ledger.folder, &accounts[i], allowance->requests, now))
            is_sound = fail(error, "cannot write %s/%s: %m", ledger.path, books[i].name.hex);
        descriptor_close(&books[i].file);
    }
    if (has_grown)
        sweep(ledger.folder);
    return is_sound;
}
