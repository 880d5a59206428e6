#include "conf/prices.h"

#include "base/file.h"
#include "conf/loading/budget.h"
#include "conf/loading/values.h"

#include <assert.h>
#include <stdlib.h>

#define UNSET UINT64_MAX

enum {
    FILE_SIZE_LIMIT = 4 * 1024 * 1024
};

struct price_list {
    struct arena arena;
    const char *date;
    bool has_built_in;
    struct table by_name;
    string_vector patterns; /* the names with a "*", in the file's order */
};

static bool read_price(struct loader *loader, const struct node *node, void *slot) {
    return expect_text(loader, node) &&
           ((usd_parse(slice_of(node->text), slot) && *(uint64_t *)slot <= (uint64_t)PRICE_MOST_USD * USD) ||
            reject(loader, node, "'%s' is not a price in dollars such as 0, 3 or 0.125", node->text));
}

static bool read_multiplier(struct loader *loader, const struct node *node, void *slot) {
    return expect_text(loader, node) &&
           ((slice_to_thousandths(slice_of(node->text), slot) &&
             *(uint64_t *)slot <= (uint64_t)MULTIPLIER_MOST * 1000) ||
            reject(loader, node, "'%s' is not a multiplier such as 2 or 0.5", node->text));
}

static bool read_tiers(struct loader *loader, const struct node *node, void *slot) {
    struct tier *tier = slot;
    if (node->kind != NODE_MAPPING || node->children.count / 2 > TIER_LIMIT)
        return reject(loader, node, "tiers must be a mapping of at most %d `name: multiplier`", TIER_LIMIT);
    for (size_t i = 0; i < node->children.count; i += 2, tier++) {
        const struct node *name = node->children.items[i];
        if (!slice_to_string(slice_of(name->text), tier->name, sizeof tier->name))
            return reject(loader, name, "a tier's name has at most %d bytes", TIER_NAME_SIZE - 1);
        if (!read_multiplier(loader, node->children.items[i + 1], &tier->multiplier))
            return false;
    }
    return true;
}

static bool read_long_input(struct loader *loader, const struct node *node, void *slot) {
    static const struct key keys[] = {
        {"above", read_tokens, offsetof(struct long_input, above)},
        {"input", read_multiplier, offsetof(struct long_input, input)},
        {"output", read_multiplier, offsetof(struct long_input, output)},
        {0},
    };
    struct long_input *dearer = slot;
    *dearer = (struct long_input){.input = 1000, .output = 1000};
    return read_mapping(loader, node, "long", keys, slot) &&
           ((dearer->above && dearer->input >= 1000 && dearer->output >= 1000) ||
            reject(loader, node, "long needs `above`, and its multipliers are at least 1"));
}

static bool read_model(struct loader *loader, const struct node *node, struct price *price) {
    static const struct key keys[] = {
        {"input", read_price, offsetof(struct price, input)},
        {"cached", read_price, offsetof(struct price, cached)},
        {"cache_write", read_price, offsetof(struct price, cache_write)},
        {"cache_write_1h", read_price, offsetof(struct price, cache_write_1h)},
        {"output", read_price, offsetof(struct price, output)},
        {"search", read_price, offsetof(struct price, search)},
        {"context", read_tokens, offsetof(struct price, context)},
        {"max_output", read_tokens, offsetof(struct price, max_output)},
        {"image", read_tokens, offsetof(struct price, image)},
        {"long", read_long_input, offsetof(struct price, long_input)},
        {"tiers", read_tiers, offsetof(struct price, tiers)},
        {0},
    };
    *price = (struct price){
        .input = UNSET, .cached = UNSET, .cache_write = UNSET, .cache_write_1h = UNSET, .output = UNSET};
    if (!read_mapping(loader, node, "a model", keys, price))
        return false;
    price->cached = price->cached == UNSET ? price->input : price->cached;
    price->cache_write = price->cache_write == UNSET ? price->input : price->cache_write;
    price->cache_write_1h = price->cache_write_1h == UNSET ? price->cache_write : price->cache_write_1h;
    return (price->input != UNSET && price->output != UNSET) ||
           reject(loader, node, "a model needs `input` and `output`, in dollars for a million tokens");
}

static bool read_models(struct loader *loader, const struct node *node, void *slot) {
    struct price_list *list = slot;
    if (node->kind != NODE_MAPPING && node->kind != NODE_EMPTY)
        return reject(loader, node, "models must be a mapping of `name: { input: 1.25, output: 10 }`");
    for (size_t i = 0; i < node->children.count; i += 2) {
        const char *name = node->children.items[i]->text;
        struct price *price = arena_new(&list->arena, sizeof *price);
        if (!read_model(loader, node->children.items[i + 1], price))
            return false;
        table_put(&list->by_name, NULL, slice_of(name), price);
        if (strchr(name, '*'))
            vector_push(&list->arena, &list->patterns, arena_format(&list->arena, "%s", name));
    }
    return true;
}

static struct price_list *parse(const char *name, struct slice text, struct error *error) {
    static const struct key keys[] = {
        {"date", read_text, offsetof(struct price_list, date)},
        {"built_in", read_boolean, offsetof(struct price_list, has_built_in)},
        {"models", read_models, 0},
        {0},
    };
    struct price_list *list = memory_new(sizeof *list);
    struct loader loader = {.arena = &list->arena, .error = &(struct error){""}};
    list->has_built_in = true;
    const struct node *root = document_parse(&loader.scratch, name, text, loader.error);
    if (!keep_going(&loader, root && read_mapping(&loader, root, "a file of prices", keys, list))) {
        error_set(error, "%s", loader.problems.items[0].text);
        price_list_free(list);
        list = NULL;
    }
    loader_free(&loader);
    return list;
}

struct price_list *price_list_read(const char *path, struct error *error) {
    AUTO_BUFFER struct buffer text = {0};
    return file_read(path, FILE_SIZE_LIMIT, &text, error) ? parse(path, buffer_slice(&text), error) : NULL;
}

void price_list_free(struct price_list *list) {
    if (!list)
        return;
    table_free(&list->by_name);
    arena_free(&list->arena);
    free(list);
}

/* In a form, "0" is any digit. */
static struct slice without_date(struct slice name) {
    static const struct slice forms[] = {SLICE_INIT("-00000000"), SLICE_INIT("-0000-00-00")};
    for (const struct slice *form = forms; form < forms + COUNT_OF(forms); form++) {
        bool fits = name.length > form->length;
        for (size_t i = 0; fits && i < form->length; i++) {
            char byte = name.data[name.length - form->length + i];
            fits = form->data[i] == '0' ? ascii_is_digit(byte) : byte == '-';
        }
        if (fits)
            return slice_first(name, name.length - form->length);
    }
    return name;
}

/* Bedrock puts a group of regions before a model's id, and Gemini "models/". */
static struct slice without_prefix(struct slice name) {
    static const char *const prefixes[] = {"us.", "eu.", "apac.", "jp.", "au.", "ca.", "global.", "models/"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (slice_take_prefix(&name, slice_of(prefixes[i])))
            break;
    return name;
}

static const struct price *find_in(const struct price_list *list, struct slice model) {
    struct slice bare = without_prefix(model);
    const struct slice names[] = {model, without_date(model), bare, without_date(bare)};
    const struct price *price = NULL;
    for (size_t i = 0; i < COUNT_OF(names) && !price; i++)
        price = table_get(&list->by_name, NULL, names[i]);
    vector_each (pattern, &list->patterns)
        if (!price && (pattern_matches_name(*pattern, model) || pattern_matches_name(*pattern, bare)))
            price = table_get(&list->by_name, NULL, slice_of(*pattern));
    return price;
}

const struct price *price_find(const struct price_list *own, struct slice model) {
    static struct price_list *built_in;
    const struct price *price = own ? find_in(own, model) : NULL;
    if (price || (own && !own->has_built_in))
        return price;
    if (!built_in)
        built_in = parse("the built-in prices", built_in_prices, &(struct error){""});
    assert(built_in);
    return find_in(built_in, model);
}
