/* Public keys as people see them. A key itself is a slice of its wire form (RFC 4253, 6.6). */
#pragma once

#include "base/buffer.h"

#define CERTIFICATE_SUFFIX "-cert-v01@openssh.com"

/* Finds "TYPE BASE64" among the words of a line, as in a .pub file or known_hosts. Empty if there is none. */
struct slice ssh_key_parse(struct arena *arena, struct slice line);
/* The key in the file, or an empty slice. The file may turn out to be a private key. */
struct slice ssh_key_read(struct arena *arena, const char *path);
const char *ssh_key_format(struct arena *arena, struct slice key); /* "TYPE BASE64" */
/* "SHA256:...", as `ssh-keygen -l` prints it. For a certificate, it is that of the whole certificate. */
const char *ssh_key_fingerprint(struct arena *arena, struct slice key);
struct slice ssh_key_type(struct slice key);
