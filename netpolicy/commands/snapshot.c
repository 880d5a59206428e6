#include "netpolicy/images/snapshot.h"
#include "base/file.h"
#include "base/landlock.h"
#include "base/system_calls.h"
#include "netpolicy/client/execution.h"
#include "netpolicy/commands/commands.h"
#include "netpolicy/images/changes.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static bool take_source(struct execution *visit, struct snapshot_source *source, struct error *error) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message answer;
    if (!control_tell(visit->door, "the sandbox", &(struct control_message){CONTROL_TAKE_LAYER}, error) ||
        !control_hear(visit->door, "the sandbox", &storage, &answer, error))
        return false;
    source->writable_layer = answer.descriptor_count ? answer.descriptors[0] : -1;
    source->digest = arena_copy(&visit->arena, answer.fields[0].data, answer.fields[0].length);
    source->authority = arena_copy(&visit->arena, answer.fields[1].data, answer.fields[1].length);
    return (source->writable_layer >= 0 &&
            slice_to_struct(answer.fields[2], &source->ids, sizeof source->ids)) ||
           fail(error, "the sandbox did not hand over its files");
}

/* The visit lasts until the end, so that the sandbox does not count as idle. */
static bool save(const struct store *store, const char *sandbox, const struct snapshot_target *target,
                 struct error *error) {
    struct execution visit;
    struct snapshot_source source = {.writable_layer = -1};
    const char *digest = NULL;
    bool is_saved = execution_open(&visit, sandbox, error) && take_source(&visit, &source, error) &&
                    snapshot_save(store, &source, target, &digest, error);
    if (is_saved)
        puts(digest);
    descriptor_close(&source.writable_layer);
    execution_close(&visit);
    return is_saved;
}

static int run_snapshot(struct invocation *invocation) {
    struct snapshot_target target = {0};
    invocation_parse(invocation, (const struct flag[]){{"replace", &target.may_replace}, {0}});
    const char *image = invocation->arguments[1];
    struct image_ids ids = ids_for_images();
    struct store store;
    struct error error;
    bool is_saved = (image_store_open(&invocation->arena, &ids, &store, &error) &&
                     snapshot_choose_target(&store, image, &target, &error) &&
                     save(&store, invocation->arguments[0], &target, &error)) ||
                    fail_within(&error, "cannot save %.200s", image);
    return error_report(is_saved, &error, EXIT_FAILURE);
}

const struct command snapshot_command = {
    .name = "snapshot",
    .usage = "[--replace] NAME-OR-ID IMAGE",
    .summary = "Save the files of a sandbox that runs on an image as a new image, and print its digest",
    .details = "  IMAGE      A name for --image, or oci:PATH[:TAG] or oci-archive:PATH[:TAG]\n"
               "  --replace  Replace an image that exists already\n"
               "Mounted folders and /tmp are not saved.",
    .examples = {{"Save what the sandbox `job` has installed, for `--image prepared`",
                  "netpolicy snapshot job prepared"}},
    .run = run_snapshot,
    .usage_status = EXIT_USAGE,
    .fewest_operands = 2,
    .most_operands = 2,
};

/* The layer's descriptor leads out of the jail, so this process may read nothing but what is below it. */
static bool confine_to(int layer, struct error *error) {
    AUTO_CLOSE int rules = landlock_abi() ? landlock_new(error) : -1;
    return (!landlock_abi() ||
            (rules >= 0 && landlock_allow_open(rules, layer, "the layer", LANDLOCK_READ, error) &&
             landlock_enforce(rules, error))) &&
           system_calls_restrict(FILTER_COPY_READER, error);
}

static int run_pack(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    const char *path = invocation->arguments[0];
    struct changes changes = {STDIN_FILENO, open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                              authority_decode(slice_of(invocation->arguments[1]))};
    struct error error = {"cannot write its notices"};
    bool is_packed = (changes.archive >= 0 || fail(&error, "cannot write the layer: %m")) &&
                     confine_to(changes.folder, &error) && changes_pack(&changes, &error) &&
                     descriptor_write(STDOUT_FILENO, buffer_slice(&changes.notices));
    _exit(error_report(is_packed, &error, EXIT_FAILURE)); /* the leak sanitizer cannot work in the jail */
}

const struct command pack_layer_command = {
    .name = PACK_COMMAND, .run = run_pack, .fewest_operands = 2, .most_operands = 2};
