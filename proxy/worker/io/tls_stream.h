/* Private to connection.c: moves bytes between a connection's plain and wire queues through OpenSSL.
 * OpenSSL never touches the socket, so one system call carries many records. */
#pragma once

#include "proxy/worker/io/connection.h"

void tls_stream_attach(struct connection *connection);
/* Advances the handshake, decrypts every whole record, and updates `input_state`. */
void tls_stream_decrypt(struct connection *connection);
void tls_stream_encrypt(struct connection *connection);
void tls_stream_free_method(void);
