#include "netpolicy/sandbox/description.h"

#include "base/file.h"
#include "base/json_writer.h"

static void write_ports(struct json_writer *json, const struct publisher *publisher) {
    json_begin_object(json);
    for (size_t i = 0; i < publisher->ports.count; i++) {
        struct control_number inside;
        json_write_number(json_write_key(json, control_format_number(&inside, publisher->ports.items[i])),
                          publisher->host_ports.items[i]);
    }
    json_end_object(json);
}

static void write_mounts(struct json_writer *json, const struct mounts *mounts) {
    json_begin_array(json);
    vector_each (mount, &mounts->user)
        json_write_string(json, mount->target);
    json_end_array(json);
}

const char *description_make(const struct launcher *launcher) {
    AUTO_BUFFER struct buffer text = {0};
    struct json_writer json = {&text};
    const char *control = launcher->launch->control;
    json_begin_object(&json);
    json_write_string(JSON_KEY(&json, "id"), launcher->result->id);
    json_write_string(JSON_KEY(&json, "name"), launcher->launch->name);
    json_write_string(JSON_KEY(&json, "runtime"), plan_uses_gvisor(&launcher->plan) ? "gvisor" : "native");
    json_write_string(JSON_KEY(&json, "proxy"), control ? "shared" : "private");
    json_write_string(JSON_KEY(&json, "control"),
                      control ? path_absolute(launcher->plan.arena, NULL, control) : NULL);
    json_write_string(JSON_KEY(&json, "working_directory"), launcher->plan.working_directory);
    write_mounts(JSON_KEY(&json, "mounts"), &launcher->plan.mounts);
    write_ports(JSON_KEY(&json, "ports"), &launcher->publisher);
    json_end_object(&json);
    return arena_format(launcher->plan.arena, "%s", buffer_string(&text));
}
