#include "netpolicy/rootfs/trust.h"

#include "base/file.h"
#include "base/json_writer.h"
#include "certs/bundle.h"

#include <stdlib.h>

#define BROWSER_POLICY "/policies/managed/credproxy.json"

const char *const trust_variables[] = {
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
    "npm_config_cafile",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
    "AWS_CA_BUNDLE",
    "DENO_CERT",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    NULL,
};

const char *const trust_browser_policy_paths[] = {"/etc/chromium" BROWSER_POLICY,
                                                  "/etc/opt/chrome" BROWSER_POLICY,
                                                  "/etc/opt/chrome_for_testing" BROWSER_POLICY, NULL};

void trust_format_browser_policy(struct slice authority, struct buffer *policy) {
    AUTO_BUFFER struct buffer base64 = {0};
    for (struct slice line; (line = slice_take_word(&authority, "\n")).length;)
        buffer_append(&base64, line.data[0] == '-' ? SLICE("") : line);
    struct json_writer json = {.out = policy, .is_spaced = true};
    json_begin_object(&json);
    json_begin_array(JSON_KEY(&json, "CACertificates"));
    json_write_text(&json, buffer_slice(&base64));
    json_end_array(&json);
    json_end_object(&json);
    buffer_append_byte(policy, '\n');
}

bool trust_read(const struct control_message *message, struct trust *trust, struct error *error) {
    if (!slice_is_word(message->fields[1], "") || message->descriptor_count != 1 ||
        !descriptor_read(message->descriptors[0], BUNDLE_SIZE_LIMIT, &trust->java_store))
        return fail(error, "the proxy sent no usable CA; are both programs of one release?");
    trust->authority = message->fields[0];
    trust->hashed_path = memory_format("/etc/ssl/certs/%.*s.0", SLICE_ARGS(message->fields[1]));
    return true;
}

void trust_free(struct trust *trust) {
    free(trust->hashed_path);
    buffer_free(&trust->java_store);
}
