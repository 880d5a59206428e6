#include "proxy/common/tls_client.h"

#include "base/memory.h"

#include <openssl/x509v3.h>

void tls_client_expect_host(SSL *session, const struct host *host) {
    X509_VERIFY_PARAM *parameters = SSL_get0_param(session);
    X509_VERIFY_PARAM_set_hostflags(parameters, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    bool is_set = host->is_address ? X509_VERIFY_PARAM_set1_ip_asc(parameters, host->name)
                                   : X509_VERIFY_PARAM_set1_host(parameters, host->name, host->length) &&
                                         SSL_set_tlsext_host_name(session, host->name);
    memory_require(is_set ? session : NULL); /* with a parsed host, only a lack of memory fails */
    if (SSL_get_min_proto_version(session) < TLS1_2_VERSION)
        SSL_set_min_proto_version(session, TLS1_2_VERSION);
    SSL_set_verify(session, SSL_VERIFY_PEER, NULL);
    SSL_set_connect_state(session);
}
