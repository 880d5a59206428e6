#include "proxy/worker/confinement.h"

#include "base/landlock.h"
#include "base/memory.h"
#include "base/process.h"
#include "base/system_calls.h"

#include <openssl/crypto.h>
#include <openssl/x509.h>
#include <sys/prctl.h>

bool confinement_drop_privilege(struct error *error) {
    prctl(PR_SET_NAME, "credproxy-work");
    if ((privilege_is_root() && !privilege_become(WORKER_ID, error)) || !privilege_drop(0, error))
        return false;
    return prctl(PR_SET_DUMPABLE, 0) == 0 || fail(error, "cannot forbid tracing: %m");
}

static bool restrict_files(struct error *error) {
    const char *const readable[] = {X509_get_default_cert_dir(), "/usr/share/ca-certificates",
                                    "/dev/urandom"};
    AUTO_CLOSE int rules = landlock_new(error);
    for (size_t i = 0; rules >= 0 && i < COUNT_OF(readable); i++) {
        struct error ignored; /* the keeper passes the roots' bundle too */
        landlock_allow(rules, readable[i], LANDLOCK_READ, &ignored);
    }
    return rules >= 0 && landlock_enforce(rules, error);
}

bool confinement_enter(struct error *error) {
    OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL); /* the system's TLS policy, while it can be read */
    return (!landlock_abi() || restrict_files(error)) && system_calls_restrict(FILTER_WORKER, error);
}
