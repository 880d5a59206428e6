/* Takes an answer from whoever may give it, and carries it out. */
#pragma once

#include "proxy/keeper/questions.h"

/* Frees the question, unless it fails. */
bool answers_take(struct question *question, struct slice word, const struct answerer *answerer,
                  struct error *error);

/* Both take a CONTROL_ANSWER. The first is for a caller that administers the proxy. */
bool answers_take_from_command(const struct session *session, const struct control_message *message,
                               struct error *error);
void answers_take_from_launcher(const struct session *session, const struct control_message *message);
