/* Counts what OpenSSL and nghttp2 allocate for one connection, since a peer decides how much that is. */
#pragma once

#include <nghttp2/nghttp2.h>
#include <sys/types.h>

void library_memory_serve_openssl(void); /* before its first allocation */
/* What OpenSSL has allocated on this thread, less what it has freed. Only a difference means anything. */
ssize_t library_memory_of_openssl(void);
/* Keeps its count in `bytes`. */
nghttp2_mem library_memory_for_nghttp2(ssize_t *bytes);
