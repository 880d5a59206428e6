/* What each of git's settings can do. A setting that is not listed is assumed to be able to run a program. */
#pragma once

#include "netpolicy/git/config.h"

enum setting_kind {
    SETTING_MAY_RUN,
    SETTING_INERT,  /* it runs nothing, but decides how the repository is read or what git destroys */
    SETTING_REMOTE, /* its value is a repository's address, or the name of a remote */
    SETTING_PLAIN,
};

enum setting_kind git_setting_kind(const struct git_setting *setting);
/* False for a path, which may lead to a repository whose hooks a push would run. */
bool git_address_is_on_network(const char *address);
