#include "netpolicy/copy/manifest.h"

#include "base/file.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    HAS_BASE = 1,
    IS_HIDDEN = 2,
    IS_IGNORED = 4,
};

void manifest_put_stamp(struct buffer *out, const struct stamp *stamp) {
    const uint64_t numbers[] = {stamp->mode, stamp->inode, stamp->size, stamp->modified, stamp->changed};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        encoding_put_number(out, numbers[i]);
}

struct stamp manifest_take_stamp(struct decoder *decoder) {
    uint64_t numbers[5];
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        numbers[i] = encoding_take_number(decoder);
    return (struct stamp){.mode = numbers[0],
                          .inode = numbers[1],
                          .size = numbers[2],
                          .modified = numbers[3],
                          .changed = numbers[4]};
}

const char *manifest_take_path(const struct copy *copy, struct decoder *decoder) {
    const char *path = encoding_take_text(decoder);
    decoder->is_damaged |= (size_t)(path[0] - '0') >= copy->folders.count || (path[1] && path[1] != '/');
    return path;
}

static void put_repository(struct buffer *out, const struct repository *repository) {
    encoding_put_text(out, repository->path);
    encoding_put_text(out, repository->checkout);
    encoding_put_text(out, repository->git_folder);
    encoding_put_number(out, repository->is_above);
    encoding_put_number(out, repository->is_sha256);
    encoding_put_bytes(out, repository->staged);
    encoding_put_text(out, repository->settings);
    encoding_put_text(out, repository->known.head);
    encoding_put_number(out, repository->known.tips.count);
    vector_each (tip, &repository->known.tips) {
        encoding_put_text(out, tip->name);
        encoding_put_text(out, tip->object);
    }
}

static void take_repository(struct copy *copy, struct decoder *decoder) {
    struct repository repository = {.path = manifest_take_path(copy, decoder)};
    repository.checkout = encoding_take_text(decoder);
    repository.git_folder = encoding_take_text(decoder);
    repository.is_above = encoding_take_number(decoder);
    repository.is_sha256 = encoding_take_number(decoder);
    repository.staged = encoding_take_bytes(decoder);
    repository.settings = encoding_take_text(decoder);
    repository.known.head = encoding_take_text(decoder);
    for (uint64_t left = encoding_take_number(decoder); left && !decoder->is_damaged; left--) {
        struct tip tip = {.name = encoding_take_text(decoder)};
        tip.object = encoding_take_text(decoder);
        vector_push(&copy->arena, &repository.known.tips, tip);
    }
    vector_push(&copy->arena, &copy->repositories, repository);
}

static void put_node(struct buffer *out, const struct tree_node *node) {
    encoding_put_text(out, node->path);
    manifest_put_stamp(out, &node->stamp);
    manifest_put_stamp(out, &node->source);
    encoding_put_number(out, node->base);
    encoding_put_number(out, node->has_base * HAS_BASE | node->is_hidden * IS_HIDDEN |
                                 node->is_ignored * IS_IGNORED);
}

static void take_node(const struct copy *copy, struct decoder *decoder, struct tree_node *node) {
    node->path = manifest_take_path(copy, decoder);
    node->stamp = manifest_take_stamp(decoder);
    node->source = manifest_take_stamp(decoder);
    node->base = encoding_take_number(decoder);
    uint64_t flags = encoding_take_number(decoder);
    node->has_base = flags & HAS_BASE;
    node->is_hidden = flags & IS_HIDDEN;
    node->is_ignored = flags & IS_IGNORED;
}

bool manifest_write(struct copy *copy, const char *name, bool is_durable, struct error *error) {
    AUTO_BUFFER struct buffer out = {0};
    encoding_put_number(&out, copy->repositories.count);
    vector_each (repository, &copy->repositories)
        put_repository(&out, repository);
    encoding_put_number(&out, copy->manifest.count);
    vector_each (node, &copy->manifest)
        put_node(&out, node);
    AUTO_CLOSE int file =
        openat(copy->data, name, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    return (file >= 0 && descriptor_write(file, buffer_slice(&out)) &&
            (!is_durable || (fsync(copy->bases) == 0 && fsync(file) == 0))) ||
           fail(error, "cannot write %s/%s: %m", copy->data_path, name);
}

bool manifest_read(struct copy *copy, struct error *error) {
    struct decoder decoder;
    if (!encoding_load(&copy->arena, copy->data, MANIFEST, &decoder))
        return fail(error, "cannot read %s/" MANIFEST ": %m", copy->data_path);
    for (uint64_t left = encoding_take_number(&decoder); left && !decoder.is_damaged; left--)
        take_repository(copy, &decoder);
    uint64_t count = encoding_take_number(&decoder);
    decoder.is_damaged |= count > TREE_NODE_LIMIT;
    if (!decoder.is_damaged)
        copy->manifest = (node_vector){arena_new(&copy->arena, count * sizeof(struct tree_node)), count};
    vector_each (node, &copy->manifest)
        take_node(copy, &decoder, node);
    return !decoder.is_damaged || fail(error, "%s/" MANIFEST " is damaged", copy->data_path);
}
