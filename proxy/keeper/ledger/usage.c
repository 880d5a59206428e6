#include "proxy/keeper/ledger/usage.h"

#include "base/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#define MAGIC "credproxy usage "
#define SUBFOLDER "usage"
#define DAMAGED "it is damaged; delete it to record afresh"
#define OTHER_MODEL "(other)"

enum {
    FORMAT_VERSION = 1,
    DAY_ROW_LIMIT = 256, /* a client chooses the model's name */
    BATCH_SIZE = 8,
    FILE_SIZE_LIMIT = 1 << 30,
};

/* A file is these, in the order in which they were first needed. Numbers are little-endian. */
struct record {
    char magic[sizeof MAGIC - 1];
    uint64_t version;
    struct usage_row row;
    char unused[48];
};
_Static_assert(sizeof(struct record) == 512, "no record may lie across two pages");

struct digest_text usage_file_name(const char *tenant) {
    return digest_as_text(digest_of(slice_of(tenant)));
}

static bool check(const struct record *record, struct error *error) {
    if (memcmp(record->magic, MAGIC, sizeof record->magic) != 0)
        return fail(error, DAMAGED);
    return record->version <= FORMAT_VERSION || fail(error, "a later release wrote it");
}

static void combine(struct usage *sum, const struct usage *usage, uint64_t (*operation)(uint64_t, uint64_t)) {
    *sum = (struct usage){operation(sum->calls, usage->calls),
                          operation(sum->uncounted_calls, usage->uncounted_calls),
                          operation(sum->reserved_calls, usage->reserved_calls),
                          operation(sum->capped_calls, usage->capped_calls),
                          operation(sum->unpriced_calls, usage->unpriced_calls),
                          operation(sum->input, usage->input),
                          operation(sum->cached, usage->cached),
                          operation(sum->cache_write, usage->cache_write),
                          operation(sum->output, usage->output),
                          operation(sum->usd, usage->usd)};
}

void usage_add(struct usage *sum, const struct usage *usage) {
    combine(sum, usage, spend_sum);
}

struct search {
    size_t place; /* of the record; it starts as the count of records, where a new one goes */
    size_t rows_of_day;
    struct record record;
};

/* Reads from the end, as far back as the key's day. */
static bool find(int file, const struct usage_key *key, struct search *search, struct error *error) {
    struct record batch[BATCH_SIZE];
    for (size_t end = search->place; end;) {
        size_t count = MIN(end, BATCH_SIZE);
        end -= count;
        errno = EIO;
        if (pread(file, batch, count * sizeof *batch, (off_t)(end * sizeof *batch)) !=
            (ssize_t)(count * sizeof *batch))
            return fail(error, "%m");
        while (count--) {
            if (!check(&batch[count], error))
                return false;
            if (batch[count].row.key.day < key->day)
                return true;
            if (memcmp(&batch[count].row.key, key, sizeof *key) == 0) {
                *search = (struct search){.place = end + count, .record = batch[count]};
                return true;
            }
            search->rows_of_day += batch[count].row.key.day == key->day;
        }
    }
    return true;
}

static bool replace_in(int file, off_t size, struct usage_key *key, const struct usage *old,
                       const struct usage *new, struct error *error) {
    struct search search = {.place = (size_t)size / sizeof(struct record),
                            .record = {MAGIC, FORMAT_VERSION, {*key}}};
    if (!find(file, key, &search, error))
        return false;
    if (search.rows_of_day >= DAY_ROW_LIMIT && strcmp(key->model, OTHER_MODEL) != 0) {
        strncpy(key->model, OTHER_MODEL, sizeof key->model);
        return replace_in(file, size, key, old, new, error);
    }
    combine(&search.record.row.usage, old, spend_difference);
    usage_add(&search.record.row.usage, new);
    return ledger_write(file, &search.record, sizeof search.record,
                        (off_t)(search.place * sizeof search.record)) ||
           fail(error, "%m");
}

bool usage_replace(const struct ledger *ledger, struct usage_key *key, const struct usage *old,
                   const struct usage *new, struct error *error) {
    struct digest_text name = usage_file_name(key->tenant);
    off_t size = 0;
    AUTO_CLOSE int file = ledger_open_file(ledger, SUBFOLDER, name.hex, &size, error);
    return (file >= 0 && replace_in(file, size, key, old, new, error)) ||
           fail_within(error, "cannot use %s/" SUBFOLDER "/%s", ledger->path, name.hex);
}

void usage_delete_file(const struct ledger *ledger, const char *name) {
    AUTO_CLOSE int folder = folder_open(ledger->folder, SUBFOLDER);
    unlinkat(folder, name, 0);
}

static bool read_file(struct arena *arena, int folder, const char *name, usage_vector *rows,
                      struct error *error) {
    AUTO_BUFFER struct buffer content = {0};
    if (!folder_read_file(folder, name, FILE_SIZE_LIMIT, &content))
        return errno == ENOENT || fail(error, "%m");
    for (struct record record; buffer_length(&content) >= sizeof record;
         buffer_consume(&content, sizeof record)) {
        memcpy(&record, buffer_slice(&content).data, sizeof record);
        if (!check(&record, error))
            return false;
        struct usage_key *key = &record.row.key;
        key->tenant[USAGE_NAME_SIZE - 1] = key->name[USAGE_NAME_SIZE - 1] = 0;
        key->secret[USAGE_NAME_SIZE - 1] = key->model[MODEL_NAME_LIMIT] = 0;
        if (record.row.usage.calls)
            vector_push(arena, rows, record.row);
    }
    return !buffer_length(&content) || fail(error, DAMAGED);
}

bool usage_read(struct arena *arena, const char *state, const char *tenant, usage_vector *rows,
                struct error *error) {
    const char *path = arena_format(arena, "%s/" LEDGER_FOLDER "/" SUBFOLDER, state);
    AUTO_CLOSE int folder = folder_open(AT_FDCWD, path);
    entry_vector entries = {0};
    if (folder < 0 || (!tenant && !folder_read(arena, folder, &entries)))
        return errno == ENOENT || fail(error, "cannot read %s: %m", path);
    if (tenant)
        vector_push(arena, &entries, (struct entry){arena_format(arena, "%s", usage_file_name(tenant).hex)});
    bool is_whole = true;
    vector_each (entry, &entries)
        if (!read_file(arena, folder, entry->name, rows, error))
            is_whole = fail_within(error, "cannot read %s/%s", path, entry->name);
    return is_whole;
}

void usage_write_members(struct json_writer *json, const struct usage *usage) {
    json_write_number(JSON_KEY(json, "calls"), usage->calls);
    json_write_number(JSON_KEY(json, "uncounted_calls"), usage->uncounted_calls);
    json_write_number(JSON_KEY(json, "reserved_calls"), usage->reserved_calls);
    json_write_number(JSON_KEY(json, "capped_calls"), usage->capped_calls);
    json_write_number(JSON_KEY(json, "unpriced_calls"), usage->unpriced_calls);
    json_write_number(JSON_KEY(json, "tokens"), spend_sum(usage->input, usage->output));
    json_write_number(JSON_KEY(json, "input_tokens"), usage->input);
    json_write_number(JSON_KEY(json, "cached_tokens"), usage->cached);
    json_write_number(JSON_KEY(json, "cache_write_tokens"), usage->cache_write);
    json_write_number(JSON_KEY(json, "output_tokens"), usage->output);
    json_write_raw(JSON_KEY(json, "usd"), slice_of(usd_format_exact(usage->usd).text));
}
