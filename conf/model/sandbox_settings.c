#include "conf/model/sandbox_settings.h"

#include "conf/model/syntax.h"

static bool parse_count(struct slice text, uint64_t *count) {
    return slice_to_number(text, 1 << 22, count); /* the kernel's limit on process ids */
}

static bool parse_cpus(struct slice text, uint64_t *thousandths) {
    return slice_to_thousandths(text, thousandths) && *thousandths <= 1 << 24;
}

static bool parse_noexec(struct slice text, uint64_t *choice) {
    bool is_on = false;
    bool is_read = boolean_parse(text, &is_on);
    *choice = is_on ? NOEXEC_ON : NOEXEC_OFF;
    return is_read;
}

static bool parse_tools(struct slice text, uint64_t *choice) {
    bool is_on = false;
    bool is_read = boolean_parse(text, &is_on);
    *choice = is_on ? TOOLS_ON : TOOLS_OFF;
    return is_read;
}

static bool parse_runtime(struct slice text, uint64_t *choice) {
    *choice = slice_equals_any_case(text, SLICE("gvisor")) ? RUNTIME_GVISOR : RUNTIME_NATIVE;
    return *choice == RUNTIME_GVISOR || slice_equals_any_case(text, SLICE("native"));
}

static bool parse_signing(struct slice text, uint64_t *choice) {
    bool is_on = false;
    bool is_boolean = boolean_parse(text, &is_on);
    *choice = !is_boolean ? SIGN_IF_SET_UP : is_on ? SIGN_ON : SIGN_OFF;
    return is_boolean || slice_equals_any_case(text, SLICE("auto"));
}

const struct amount_info amount_infos[AMOUNT_COUNT] = {
    [AMOUNT_TIMEOUT] = {.key = "timeout",
                        .flag = "timeout",
                        .parse = slice_to_milliseconds,
                        .least = 1,
                        .expected = "a duration such as 30s, 5m or 1h"},
    [AMOUNT_MEMORY] = {.key = "memory",
                       .flag = "memory",
                       .parse = slice_to_bytes,
                       .least = 8 << 20,
                       .expected = "a size such as 512M or 2G, of at least 8M"},
    [AMOUNT_CPUS] = {.key = "cpus",
                     .flag = "cpus",
                     .parse = parse_cpus,
                     .least = 10,
                     .expected = "a number of cores such as 2 or 0.5, of at least 0.01"},
    [AMOUNT_PIDS] = {.key = "pids",
                     .flag = "pids",
                     .parse = parse_count,
                     .least = 1,
                     .expected = "a number of processes and threads, from 1 to 4194304"},
    [AMOUNT_OPEN_FILES] = {.key = "open_files",
                           .flag = "open-files",
                           .parse = parse_count,
                           .least = 8,
                           .expected = "a number of descriptors, of at least 8"},
    [AMOUNT_TMP_SIZE] = {.key = "tmp_size",
                         .flag = "tmp-size",
                         .parse = slice_to_bytes,
                         .least = 4096,
                         .expected = "a size such as 64M or 1G, of at least 4K"},
    [AMOUNT_MAX_OUTPUT] = {.key = "max_output",
                           .flag = "max-output",
                           .parse = slice_to_bytes,
                           .least = 1,
                           .expected = "a size such as 4096, 64K or 1M"},
    [AMOUNT_NOEXEC] =
        {.key = "noexec", .flag = "noexec", .parse = parse_noexec, .least = 1, .expected = "true or false"},
    [AMOUNT_RUNTIME] = {.key = "runtime",
                        .flag = "runtime",
                        .parse = parse_runtime,
                        .least = 1,
                        .expected = "native or gvisor"},
    [AMOUNT_IDLE] = {.key = "idle",
                     .flag = "idle",
                     .parse = slice_to_milliseconds,
                     .least = 1,
                     .expected = "a duration such as 30s, 5m or 1h"},
    [AMOUNT_ROOT_SIZE] = {.key = "root_size",
                          .flag = "root-size",
                          .parse = slice_to_bytes,
                          .least = 1 << 20,
                          .expected = "a size such as 512M or 8G, of at least 1M"},
    [AMOUNT_MAX_TOKENS] = {.key = "max_tokens",
                           .flag = "max-tokens",
                           .parse = tokens_parse,
                           .least = 1,
                           .expected = TOKENS_EXPECTED},
    [AMOUNT_MAX_USD] =
        {.key = "max_usd", .flag = "max-usd", .parse = usd_parse, .least = 1, .expected = USD_EXPECTED},
    [AMOUNT_SIGN_COMMITS] = {.key = "sign_commits",
                             .flag = "sign-commits",
                             .parse = parse_signing,
                             .least = 1,
                             .expected = "true, false or auto"},
    [AMOUNT_TOOLS] =
        {.key = "tools", .flag = "no-tools", .parse = parse_tools, .least = 1, .expected = "true or false"},
};

bool amount_parse(enum amount which, const char *text, uint64_t *amount, struct error *error) {
    const struct amount_info *info = &amount_infos[which];
    *amount = UNLIMITED;
    return (which != AMOUNT_NOEXEC && which != AMOUNT_RUNTIME && which != AMOUNT_TOOLS &&
            which != AMOUNT_SIGN_COMMITS && slice_equals_any_case(slice_of(text), SLICE("unlimited"))) ||
           (info->parse(slice_of(text), amount) && *amount >= info->least) ||
           fail(error, "'%s' is not %s", text, info->expected);
}

static uint64_t limit_of(uint64_t setting, uint64_t flag) {
    uint64_t amount = flag ? flag : setting;
    return amount == UNLIMITED ? 0 : amount;
}

struct spend sandbox_budget(const struct sandbox_settings *settings, struct spend flags) {
    return (struct spend){limit_of(settings->amounts[AMOUNT_MAX_TOKENS], flags.tokens),
                          limit_of(settings->amounts[AMOUNT_MAX_USD], flags.usd)};
}

const char *project_mount_format(struct arena *arena, enum setting_list list, const char *path) {
    return arena_format(arena, "%c%s",
                        list == SETTING_WRITABLE ? 'w'
                        : list == SETTING_COPIED ? 'c'
                                                 : 'r',
                        path);
}

const char *project_mount_parse(const char *item, enum setting_list *list) {
    *list = item[0] == 'w' ? SETTING_WRITABLE : item[0] == 'c' ? SETTING_COPIED : SETTING_READ_ONLY;
    return item[0] ? item + 1 : item;
}
