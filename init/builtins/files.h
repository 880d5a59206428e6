/* The built-in commands for files. Each takes a path first, and returns false with errno set. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

bool builtin_read(char **arguments);
bool builtin_write(char **arguments);
bool builtin_list(char **arguments);
bool builtin_stat(char **arguments);
bool builtin_mkdir(char **arguments);
bool builtin_remove(char **arguments);
bool builtin_pack(char **arguments);
bool builtin_unpack(char **arguments);

/* Fails with a reason that says more than the errno's own text would. */
bool builtin_fail(int number, const char *reason);
const char *builtin_reason(int number);
/* Follows links. Gives -1 for anything but a regular file, and never waits for the other end of a pipe. */
int builtin_open_regular(const char *path, int flags, struct stat *status);
/* Copies to the end of the input, or until `*left` has been counted down to 0. */
bool builtin_copy(int from, int to, uint64_t *left);
