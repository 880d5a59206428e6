/* A password manager may ask for a passphrase on the terminal. That is safe only before a sandbox has the
 * terminal, which would get some of what is typed. */
#pragma once

#include "conf/model/policy.h"

/* For a private proxy, before it has threads or answers its launcher. Runs the commands that give the keys of
 * the presets that flags name, and keeps later commands from asking on the terminal. */
bool secrets_unlock(const struct policy *policy, struct error *error);
