#include "proxy/keeper/secrets/vault/lockout.h"

#include "base/file.h"
#include "proxy/common/token.h"
#include "proxy/keeper/secrets/vault/client.h"

#include <fcntl.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

enum {
    FORGET_SECONDS = 16 * 60,
    FAILURE_LIMIT = 4,
};

/* The role's file holds these as text. Without a file, only this process's failures are counted. */
static struct {
    uint64_t count;
    uint64_t when;
    char proof[17];
} failures;

static void read_failures(int file) {
    AUTO_BUFFER struct buffer text = {0};
    descriptor_read_whole(file, &text);
    struct slice rest = buffer_slice(&text);
    if (!slice_to_number(slice_take_word(&rest, " "), UINT32_MAX, &failures.count) ||
        !slice_to_number(slice_take_word(&rest, " "), INT64_MAX, &failures.when))
        failures.count = 0;
    slice_to_string(slice_trim(rest), failures.proof, sizeof failures.proof);
}

bool lockout_enter(struct lockout *lockout, const struct policy *policy, struct slice proof,
                   struct error *error) {
    /* Seconds to wait, by the number of failures. The same proof is tried three times, which leaves a fourth
     * try that a new proof gets at once. */
    static const uint64_t pauses[] = {0, 5, 60, FORGET_SECONDS, FORGET_SECONDS};
    AUTO_FREE char *role = memory_format("%s %s %s", vault_address(&policy->vault), policy->vault.login.mount,
                                         policy->vault.login.role);
    AUTO_FREE char *path = memory_format("%s/vault-logins/%.32s", policy->state ? policy->state : "",
                                         token_digest(slice_of(role)).hex);
    struct error ignored;
    lockout->file = policy->state && folder_make_parent(path, 0700, &ignored)
                        ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)
                        : -1;
    slice_to_string(slice_first(slice_of(token_digest(proof).hex), sizeof lockout->proof - 1), lockout->proof,
                    sizeof lockout->proof);
    if (flock(lockout->file, LOCK_EX) == 0)
        read_failures(lockout->file);

    uint64_t now = (uint64_t)time(NULL);
    if (now >= failures.when + FORGET_SECONDS || now < failures.when)
        failures.count = 0;
    uint64_t pause = pauses[failures.count < FAILURE_LIMIT ? failures.count : FAILURE_LIMIT];
    return now >= failures.when + pause || !failures.count ||
           (failures.count < FAILURE_LIMIT && strcmp(failures.proof, lockout->proof) != 0) ||
           fail(
               error,
               "the login failed %u time%s, so the next waits %u s from then, lest Vault lock the role out%s",
               (unsigned)failures.count, failures.count == 1 ? "" : "s", (unsigned)pause,
               failures.count < FAILURE_LIMIT ? "; a new secret id is tried at once" : "");
}

void lockout_record(const struct lockout *lockout, bool has_failed) {
    failures.count = has_failed ? failures.count + 1 : 0;
    failures.when = (uint64_t)time(NULL);
    memcpy(failures.proof, lockout->proof, sizeof failures.proof);
    AUTO_FREE char *text = memory_format("%u %llu %s\n", (unsigned)failures.count,
                                         (unsigned long long)failures.when, has_failed ? failures.proof : "");
    if (lockout->file >= 0 &&
        (ftruncate(lockout->file, 0) < 0 || !descriptor_write(lockout->file, slice_of(text))))
        log_line("cannot record Vault's failed logins: %m");
}

void lockout_leave(struct lockout *lockout) {
    descriptor_close(&lockout->file);
}
