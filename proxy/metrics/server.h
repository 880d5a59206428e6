/* GET /metrics and GET /health, one request for each connection. */
#pragma once

void metrics_server_start(int socket); /* takes it */
void metrics_server_stop(void);
