/* What people call a sandbox, beside its id. */
#pragma once

#include "base/json_writer.h"
#include "conf/model/policy.h"

struct label {
    char text[NAMESPACE_LIMIT + 1 + CONTAINER_NAME_LIMIT + 1]; /* may be empty; a pod's is NAMESPACE/NAME */
    bool is_container;                                         /* or a pod */
};

/* Takes the fields of a CONTROL_CONTAINER. */
bool label_name_container(struct label *label, struct slice name, struct slice namespace,
                          struct error *error);
struct slice label_namespace(const struct label *label); /* empty unless it is a pod's */
/* For the `name` of an audit line. It is empty for a container, which has members of its own. */
struct slice label_plain_name(const struct label *label);
/* Writes the member `container`, or `namespace` and `pod`, or for another sandbox nothing. */
void label_write_container(struct json_writer *json, const struct label *label);
