/* Private to servers.c and the two kinds of MCP server. The keys of all four built-in agents are understood.
 */
#pragma once

#include "netpolicy/agent/references.h"
#include "netpolicy/agent/steps.h"

struct server {
    struct import *import;
    struct arena *arena;
    struct value *settings;
    const char *file;
    const char *problem; /* why it is left out, or NULL */
};

/* `url` and `headers` are changed in place. */
void remote_server_import(struct server *server, struct value *url, struct value *headers);
/* A server that the agent starts as a command. */
void local_server_import(struct server *server);

struct expansion server_expand(struct server *server, const char *text);
bool server_is_credential(const struct server *server, const char *name, const struct expansion *value);
/* Gives the proxy a rule, with `token` as its secret unless that is NULL. */
void server_add_rule(struct server *server, struct value *rule, const char *token);
struct value *server_rule_for(struct server *server, const char *url);
