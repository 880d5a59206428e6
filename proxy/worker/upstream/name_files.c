#include "proxy/worker/upstream/name_files.h"

enum {
    NDOTS_LIMIT = 15
};

/* Empty at the end of the line, and where a comment starts. */
static struct slice take_word(struct slice *line) {
    struct slice word = slice_take_word(line, " \t\r");
    size_t length = 0;
    while (length < word.length && word.data[length] != '#' && word.data[length] != ';')
        length++;
    if (length < word.length)
        *line = SLICE("");
    return slice_first(word, length);
}

static void add_word(struct arena *arena, string_vector *words, struct slice word) {
    vector_push(arena, words, arena_copy(arena, word.data, word.length));
}

static void read_domains(struct arena *arena, struct slice line, struct resolv_conf *settings) {
    settings->domains = (string_vector){0};
    for (struct slice word; (word = take_word(&line)).length;)
        if (!slice_equals(word, SLICE("."))) /* the name as it stands is tried anyway */
            add_word(arena, &settings->domains, word);
}

static void read_options(struct slice line, struct resolv_conf *settings) {
    for (struct slice word; (word = take_word(&line)).length;) {
        uint64_t ndots;
        settings->rotates |= slice_equals(word, SLICE("rotate"));
        settings->uses_tcp |= slice_equals(word, SLICE("use-vc"));
        settings->uses_edns |= slice_equals(word, SLICE("edns0"));
        if (slice_take_prefix_any_case(&word, SLICE("ndots:")) && slice_to_number(word, UINT32_MAX, &ndots))
            settings->ndots = ndots < NDOTS_LIMIT ? (int)ndots : NDOTS_LIMIT;
    }
}

struct resolv_conf resolv_conf_parse(struct arena *arena, struct slice text) {
    struct resolv_conf settings = {.ndots = 1};
    while (text.length) {
        struct slice line = slice_take_until(&text, '\n');
        struct slice keyword = take_word(&line);
        struct slice server;
        if (slice_equals(keyword, SLICE("search")) || slice_equals(keyword, SLICE("domain")))
            read_domains(arena, line, &settings);
        else if (slice_equals(keyword, SLICE("options")))
            read_options(line, &settings);
        else if (slice_equals(keyword, SLICE("nameserver")) && (server = take_word(&line)).length)
            add_word(arena, &settings.servers, server);
    }
    return settings;
}

/* The kubelet lists NAMESPACE.svc.CLUSTER, svc.CLUSTER and CLUSTER, and has them tried first. So whoever can
 * make the Service `github` in the namespace `com` would get what is meant for github.com. */
void resolv_conf_narrow_search(struct resolv_conf *settings, struct slice name) {
    const char **domains = settings->domains.items;
    for (size_t i = 1; slice_has(name, '.') && i < settings->domains.count; i++) {
        struct slice services = slice_of(domains[i - 1]);
        if (!slice_take_prefix(&services, SLICE("svc.")) || !slice_equals(services, slice_of(domains[i])))
            continue;
        settings->domains = (string_vector){&domains[i], slice_ends_with(name, SLICE(".svc"))};
        settings->ndots = NDOTS_LIMIT;
    }
}

static bool has_name(struct slice names, struct slice name) {
    for (struct slice word; (word = take_word(&names)).length;)
        if (slice_equals_any_case(word, name))
            return true;
    return false;
}

address_vector hosts_find(struct arena *arena, struct slice text, struct slice name) {
    address_vector found = {0};
    while (text.length) {
        struct slice line = slice_take_until(&text, '\n');
        struct slice first_word = take_word(&line);
        struct address address;
        if (has_name(line, name) && address_parse(first_word, &address))
            vector_push(arena, &found, address);
    }
    return found;
}
