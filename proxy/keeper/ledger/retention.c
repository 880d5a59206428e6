#include "proxy/keeper/ledger/retention.h"

#include "base/file.h"
#include "base/folder.h"
#include "proxy/keeper/ledger/purse.h"
#include "proxy/keeper/ledger/usage.h"

#include <fcntl.h>
#include <unistd.h>

#define SUBFOLDER "containers"

enum {
    LIST_SIZE_LIMIT = 64 * 1024 * 1024
};

static bool take_account(struct slice *list, struct digest *account) {
    if (!slice_to_struct(slice_first(*list, sizeof *account), account, sizeof *account))
        return false;
    *list = slice_skip(*list, sizeof *account);
    return true;
}

static bool add_account(int file, const struct digest *account) {
    AUTO_BUFFER struct buffer content = {0};
    if (!descriptor_read(file, LIST_SIZE_LIMIT, &content))
        return false;
    struct slice rest = buffer_slice(&content);
    for (struct digest listed; take_account(&rest, &listed);)
        if (memcmp(&listed, account, sizeof listed) == 0)
            return true;
    return ledger_write(file, account, sizeof *account, (off_t)(buffer_length(&content) - rest.length));
}

bool retention_note(const struct ledger *ledger, const char *id, const struct digest *account,
                    struct error *error) {
    struct digest_text name = usage_file_name(id);
    off_t size = 0;
    AUTO_CLOSE int file = ledger_open_file(ledger, SUBFOLDER, name.hex, &size, error);
    return (file >= 0 && (!account || add_account(file, account) || fail(error, "%m"))) ||
           fail_within(error, "cannot use %s/" SUBFOLDER "/%s", ledger->path, name.hex);
}

bool retention_is_in_use(const char *state) {
    AUTO_FREE char *path = memory_format("%s/" LEDGER_FOLDER "/" SUBFOLDER, state);
    return access(path, F_OK) == 0;
}

void retention_renew(const char *state, const char *id) {
    AUTO_FREE char *path =
        memory_format("%s/" LEDGER_FOLDER "/" SUBFOLDER "/%s", state, usage_file_name(id).hex);
    utimensat(AT_FDCWD, path, NULL, AT_SYMLINK_NOFOLLOW);
}

void retention_delete_expired(const struct ledger *ledger) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int folder = folder_open(ledger->folder, SUBFOLDER);
    time_t oldest = (time_t)((ledger_now() - (uint64_t)RETENTION_DAYS * PERIOD_DAY) / 1000);
    entry_vector entries = folder_list(&arena, folder);
    vector_each (entry, &entries) {
        AUTO_BUFFER struct buffer content = {0};
        struct stat status;
        if (fstatat(folder, entry->name, &status, AT_SYMLINK_NOFOLLOW) < 0 || status.st_mtime >= oldest ||
            !folder_read_file(folder, entry->name, LIST_SIZE_LIMIT, &content))
            continue;
        struct slice rest = buffer_slice(&content);
        for (struct digest account; take_account(&rest, &account);)
            purse_delete_account(ledger, account);
        usage_delete_file(ledger, entry->name);
        unlinkat(folder, entry->name, 0);
    }
}
