/* The unix sockets at which our processes outside a sandbox take its connections. */
#pragma once

#include "base/error.h"
#include "netpolicy/mounts/layout.h"

#define SOCKET_FOLDER IMAGE_OWN_FILES "/sockets" /* with or without an image */

/* The launcher makes the socket. The sandbox's first process inherits it, and gives it its name. */
struct socket_file {
    int listener;
    const char *path; /* in SOCKET_FOLDER */
    const char *link; /* where the command looks for it, or NULL */
};
typedef VECTOR(struct socket_file) socket_file_vector;

/* Appends one. */
bool socket_files_add(struct arena *arena, socket_file_vector *files, const char *name, const char *link,
                      struct error *error);
bool socket_file_listen(const struct socket_file *file, struct error *error);
void socket_files_close(socket_file_vector *files);
