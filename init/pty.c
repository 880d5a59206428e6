#include "init/pty.h"

#include <fcntl.h>
#include <stdlib.h>

bool pty_read_settings(int terminal, struct pty_settings *settings) {
    *settings = (struct pty_settings){0};
    return tcgetattr(terminal, &settings->modes) == 0 && ioctl(terminal, TIOCGWINSZ, &settings->size) == 0;
}

int pty_open(const struct pty_settings *settings, int *slave, struct error *error) {
    AUTO_CLOSE int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    char name[64];
    if (master < 0 || unlockpt(master) < 0 || ptsname_r(master, name, sizeof name) != 0 ||
        (*slave = open(name, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0) {
        error_set(error, "cannot make a terminal: %m");
        return -1;
    }
    tcsetattr(*slave, TCSANOW, &settings->modes);
    ioctl(master, TIOCSWINSZ, &settings->size);
    return descriptor_take(&master);
}
