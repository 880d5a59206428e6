#include "proxy/worker/upstream/trust.h"

#include "certs/openssl.h"
#include "proxy/common/tls_client.h"
#include "proxy/worker/context/config.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <sys/mman.h>
#include <sys/stat.h>

static int system_roots;

static _Thread_local SSL_CTX *context;
static _Thread_local bool has_loaded_bundle;

void trust_configure(int bundle) {
    system_roots = bundle;
}

static void load_bundle(X509_STORE *store) {
    has_loaded_bundle = true;
    struct stat status;
    if (fstat(system_roots, &status) < 0)
        return;
    void *pem = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, system_roots, 0);
    if (pem == MAP_FAILED)
        return; /* as for an empty file: no roots are added, and verification says so */
    store_add_pem(store, (struct slice){pem, (size_t)status.st_size});
    munmap(pem, (size_t)status.st_size);
}

static int verify_copy(X509_STORE_CTX *request) {
    X509_STORE_CTX *attempt = memory_require(X509_STORE_CTX_new());
    int problem = X509_V_ERR_UNSPECIFIED;
    if (X509_STORE_CTX_init(attempt, X509_STORE_CTX_get0_store(request), X509_STORE_CTX_get0_cert(request),
                            X509_STORE_CTX_get0_untrusted(request)) &&
        X509_VERIFY_PARAM_set1(X509_STORE_CTX_get0_param(attempt), X509_STORE_CTX_get0_param(request))) {
        if (X509_verify_cert(attempt) == 1)
            problem = X509_V_OK;
        else if (X509_STORE_CTX_get_error(attempt) != X509_V_OK)
            problem = X509_STORE_CTX_get_error(attempt);
    }
    X509_STORE_CTX_free(attempt);
    return problem;
}

/* Parsing the whole bundle takes tens of milliseconds, which every private proxy would pay on its first
 * request. The hashed folder yields one root on demand, so the bundle is the second resort. */
static int verify(X509_STORE_CTX *request, void *unused) {
    if (!has_loaded_bundle) {
        bool is_trusted = verify_copy(request) == X509_V_OK;
        ERR_clear_error();
        if (is_trusted)
            return 1;
        load_bundle(X509_STORE_CTX_get0_store(request));
    }
    return X509_verify_cert(request) == 1;
}

static SSL_CTX *new_context(void) {
    SSL_CTX *made = memory_require(SSL_CTX_new(TLS_client_method()));
    SSL_CTX_set_default_verify_dir(made);
    store_add_pem(SSL_CTX_get_cert_store(made), worker_extra_roots());
    SSL_CTX_set_cert_verify_callback(made, verify, NULL);

    return made;
}

SSL *trust_new_session(const struct host *host, bool offers_http2) {
    if (!context)
        context = new_context();
    SSL *session = memory_require(SSL_new(context));
    struct slice protocols = offers_http2 ? SLICE("\x02h2\x08http/1.1") : SLICE("\x08http/1.1");
    SSL_set_alpn_protos(session, (const unsigned char *)protocols.data, (unsigned)protocols.length);
    tls_client_expect_host(session, host);
    return session;
}

void trust_free(void) {
    SSL_CTX_free(context);
    context = NULL;
    has_loaded_bundle = false;
}
