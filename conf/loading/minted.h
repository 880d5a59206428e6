/* Private to conf/: the secrets that a token endpoint makes. Each reader's slot is the secret. */
#pragma once

#include "conf/loading/loader.h"

value_reader read_oauth2;
value_reader read_google;
value_reader read_github_app;
extern const struct shape oauth2_shape;
extern const struct shape google_shape;
extern const struct shape github_app_shape;
