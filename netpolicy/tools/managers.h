/* Version managers keep their state below HOME, which is a different folder in the sandbox. These tell each
 * where its state is, and mount the file that chooses the default versions. */
#pragma once

#include "netpolicy/tools/toolbox.h"

void managers_tell_pyenv(struct toolbox *box, const char *root); /* or rbenv, and so on */
void managers_tell_asdf(struct toolbox *box, const char *root);
void managers_tell_mise(struct toolbox *box, const char *root);
void managers_tell_volta(struct toolbox *box, const char *root);
/* rustup's toolchains are apart from the programs that start them. */
void managers_add_rustup(struct toolbox *box);
