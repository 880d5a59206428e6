#include "certs/bundle.h"

#include "base/file.h"

#include <unistd.h>

const char *const bundle_paths[] = {
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
};
const size_t bundle_path_count = COUNT_OF(bundle_paths);

const char *bundle_find_system(void) {
    for (size_t i = 0; i < bundle_path_count; i++)
        if (access(bundle_paths[i], F_OK) == 0)
            return bundle_paths[i];
    return NULL;
}

bool bundle_begin(struct buffer *bundle, struct error *error) {
    const char *system = bundle_find_system();
    if (system && !file_read(system, BUNDLE_SIZE_LIMIT, bundle, error))
        return false;
    buffer_append_byte(bundle, '\n');
    return true;
}
