/* An account's file is a header with what was spent in each kind of period, and then a slot for each keeper
 * with what it has reserved. It does not depend on the limit, so policies with different limits share it.
 *
 * A keeper locks its slot for as long as it has the file open, which tells the others that it lives. An
 * amount is added to the header before it leaves a slot, so a kill can count it twice but never lose it. */
#include "proxy/keeper/ledger/purse.h"

#include "base/file.h"
#include "base/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define MAGIC "credproxy budget"
#define SUBFOLDER "budgets"

enum {
    FORMAT_VERSION = 1,
    TALLY_COUNT = 15,
    SLOT_LIMIT = 65536,
};

/* Every account has these, so a policy can change between them and find what was spent. */
static const uint64_t usual_periods[] = {0, PERIOD_HOUR, PERIOD_DAY, PERIOD_WEEK, PERIOD_MONTH};

/* Numbers are little-endian, and times are milliseconds since 1970. */
struct header {
    char magic[sizeof MAGIC - 1];
    uint64_t version;
    uint64_t tally_count;
    struct tally {
        uint64_t period;
        uint64_t start;
        struct spend spent;
    } tallies[TALLY_COUNT];
};

struct slot {
    struct spend reserved;
    uint64_t changed;
    uint64_t unused; /* with this, no slot lies across two pages */
};

struct purse {
    int file;
    char *path;
    size_t place; /* of our slot */
    struct slot own;
    bool is_unsynced;
};

static off_t offset_of(size_t place) {
    return (off_t)(sizeof(struct header) + place * sizeof(struct slot));
}

static struct flock lock_on(size_t place) {
    return (struct flock){.l_type = F_WRLCK, .l_start = offset_of(place), .l_len = 1};
}

static void add(struct spend *sum, struct spend amount) {
    *sum = (struct spend){spend_sum(sum->tokens, amount.tokens), spend_sum(sum->usd, amount.usd)};
}

static bool write_part(struct purse *purse, const void *bytes, size_t size, off_t offset,
                       struct error *error) {
    purse->is_unsynced = true;
    return ledger_write(purse->file, bytes, size, offset) || fail(error, "cannot write %s: %m", purse->path);
}

/* A clock that was set back starts no period afresh. */
static bool read_header(const struct purse *purse, uint64_t now, struct header *header, struct error *error) {
    static const struct header blank;
    *header = blank;
    ssize_t size = pread(purse->file, header, sizeof *header, 0);
    if (size < 0)
        return fail(error, "cannot read %s: %m", purse->path);
    if (memcmp(header, &blank, sizeof blank) == 0) {
        *header = (struct header){MAGIC, FORMAT_VERSION, COUNT_OF(usual_periods)};
        for (size_t i = 0; i < COUNT_OF(usual_periods); i++)
            header->tallies[i].period = usual_periods[i];
        size = sizeof *header;
    }
    bool is_ours = memcmp(header->magic, MAGIC, sizeof header->magic) == 0;
    if (is_ours && header->version > FORMAT_VERSION)
        return fail(error, "cannot use %s: a later release wrote it", purse->path);
    if (!is_ours || size != sizeof *header || header->tally_count < COUNT_OF(usual_periods) ||
        header->tally_count > TALLY_COUNT)
        return fail(error, "cannot use %s: it is damaged; delete it to count afresh", purse->path);
    for (struct tally *tally = header->tallies; tally < header->tallies + header->tally_count; tally++)
        if (period_start(tally->period, now) > tally->start)
            *tally = (struct tally){tally->period, period_start(tally->period, now)};
    return true;
}

static bool charge(struct purse *purse, struct header *header, struct spend cost, uint64_t time,
                   struct error *error) {
    for (struct tally *tally = header->tallies; tally < header->tallies + header->tally_count; tally++)
        if (tally->start <= time)
            add(&tally->spent, cost);
    return write_part(purse, header, sizeof *header, 0, error);
}

static bool read_slots(const struct purse *purse, struct buffer *storage, const struct slot **slots,
                       size_t *count, struct error *error) {
    if (lseek(purse->file, offset_of(0), SEEK_SET) < 0 ||
        !descriptor_read(purse->file, SLOT_LIMIT * sizeof **slots, storage))
        return fail(error, "cannot read %s: %m", purse->path);
    *slots = (const void *)storage->memory;
    *count = buffer_length(storage) / sizeof **slots;
    return true;
}

static bool take_slot(struct purse *purse, struct error *error) {
    AUTO_BUFFER struct buffer storage = {0};
    const struct slot *slots = NULL;
    size_t count = 0;
    if (!read_slots(purse, &storage, &slots, &count, error))
        return false;
    for (purse->place = 0; purse->place < SLOT_LIMIT; purse->place++) {
        struct flock lock = lock_on(purse->place);
        if (purse->place < count && spend_is_any(slots[purse->place].reserved))
            continue;
        if (fcntl(purse->file, F_OFD_SETLK, &lock) == 0)
            return true;
        if (errno != EAGAIN && errno != EACCES)
            break;
    }
    return fail(error, "cannot lock a part of %s: %m", purse->path);
}

struct purse *purse_open(const struct ledger *ledger, struct digest account, struct error *error) {
    struct digest_text name = digest_as_text(account);
    struct purse *purse = memory_new(sizeof *purse);
    off_t size = 0;
    purse->path = memory_format("%s/" SUBFOLDER "/%s", ledger->path, name.hex);
    purse->file = ledger_open_file(ledger, SUBFOLDER, name.hex, &size, error);
    if (purse->file >= 0 ? take_slot(purse, error) : fail_within(error, "cannot use %s", purse->path))
        return purse;
    purse_close(purse);
    return NULL;
}

static bool is_abandoned(const struct purse *purse, size_t place) {
    struct flock lock = lock_on(place);
    return place != purse->place && fcntl(purse->file, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
}

static struct tally *find_tally(struct header *header, uint64_t period) {
    for (size_t i = 0; i < header->tally_count; i++)
        if (header->tallies[i].period == period)
            return &header->tallies[i];
    return NULL;
}

static bool add_tally(struct purse *purse, struct header *header, uint64_t period, uint64_t now,
                      struct error *error) {
    if (header->tally_count == TALLY_COUNT)
        return fail(error, "cannot use %s: it counts %d periods already; use hour, day, week or month",
                    purse->path, TALLY_COUNT);
    header->tallies[header->tally_count++] = (struct tally){period, period_start(period, now)};
    return write_part(purse, header, sizeof *header, 0, error);
}

bool purse_read(struct purse *purse, uint64_t period, uint64_t now, struct balance *balance,
                struct error *error) {
    AUTO_BUFFER struct buffer storage = {0};
    struct header header;
    const struct slot *slots = NULL;
    size_t count = 0;
    if (!read_header(purse, now, &header, error) || !read_slots(purse, &storage, &slots, &count, error) ||
        (!find_tally(&header, period) && !add_tally(purse, &header, period, now, error)))
        return false;
    *balance = (struct balance){0};
    for (size_t place = 0; place < count; place++) {
        const struct slot *slot = &slots[place];
        if (!spend_is_any(slot->reserved) || !is_abandoned(purse, place))
            add(&balance->reserved, slot->reserved);
        else if (!charge(purse, &header, slot->reserved, slot->changed, error) ||
                 !write_part(purse, &(struct slot){0}, sizeof *slot, offset_of(place), error))
            return false;
    }
    balance->spent = find_tally(&header, period)->spent;
    return true;
}

static bool set_slot(struct purse *purse, struct spend reserved, uint64_t now, struct error *error) {
    struct slot slot = {reserved, now};
    if (!write_part(purse, &slot, sizeof slot, offset_of(purse->place), error))
        return false;
    purse->own = slot;
    return true;
}

bool purse_reserve(struct purse *purse, struct spend amount, uint64_t now, struct error *error) {
    add(&amount, purse->own.reserved);
    return set_slot(purse, amount, now, error);
}

bool purse_settle(struct purse *purse, struct spend reserved, struct spend cost, uint64_t now,
                  struct error *error) {
    struct header header;
    struct spend rest = {spend_difference(purse->own.reserved.tokens, reserved.tokens),
                         spend_difference(purse->own.reserved.usd, reserved.usd)};
    return (!spend_is_any(cost) ||
            (read_header(purse, now, &header, error) && charge(purse, &header, cost, UINT64_MAX, error))) &&
           set_slot(purse, rest, now, error);
}

void purse_delete_account(const struct ledger *ledger, struct digest account) {
    AUTO_CLOSE int folder = folder_open(ledger->folder, SUBFOLDER);
    unlinkat(folder, digest_as_text(account).hex, 0); /* most were never made */
}

void purse_sync(struct purse *purse) {
    purse->is_unsynced = purse->is_unsynced && fdatasync(purse->file) < 0;
}

void purse_close(struct purse *purse) {
    descriptor_close(&purse->file);
    free(purse->path);
    free(purse);
}
