/* A terminal of the sandbox's own, made to be like the caller's. */
#pragma once

#include "base/error.h"

#include <sys/ioctl.h>
#include <termios.h>

struct pty_settings {
    struct termios modes;
    struct winsize size;
};

bool pty_read_settings(int terminal, struct pty_settings *settings);
/* Returns the master, or -1. */
int pty_open(const struct pty_settings *settings, int *slave, struct error *error);
