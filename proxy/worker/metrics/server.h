/* GET /metrics and GET /health, one request for each connection. */
#pragma once

#include <stdbool.h>

void metrics_server_start(int socket); /* takes it */
void metrics_server_stop_accepting(void);
bool metrics_server_has_visitor(void);
void metrics_server_stop(void);
