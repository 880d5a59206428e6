/* `credproxy usage` and `credproxy prices`. */
#include "proxy/keeper/ledger/usage.h"
#include "conf/load.h"
#include "conf/prices.h"
#include "proxy/commands/commands.h"
#include "proxy/keeper/identity.h"
#include "proxy/keeper/ledger/purse.h"
#include "proxy/keeper/secrets/fetch/value.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

enum {
    DAYS_LIMIT = 100000
};

struct key_balance {
    const struct secret *secret;
    struct balance balance;
};
typedef VECTOR(struct key_balance) balance_vector;

struct widths {
    int sandbox;
    int secret;
    int model;
};

static int compare_rows(const void *first, const void *second) {
    const struct usage_key *a = &((const struct usage_row *)first)->key;
    const struct usage_key *b = &((const struct usage_row *)second)->key;
    if (a->day != b->day)
        return a->day < b->day ? -1 : 1;
    int order = strcmp(a->name, b->name);
    return order ? order : memcmp(a->tenant, b->tenant, sizeof *a - offsetof(struct usage_key, tenant));
}

static struct units_text format_day(uint64_t day) {
    struct units_text result = {""};
    struct tm date;
    if (gmtime_r(&(time_t){(time_t)(day * (PERIOD_DAY / 1000))}, &date))
        strftime(result.text, sizeof result.text, "%F", &date);
    return result;
}

static const char *or_dash(const char *text) {
    return text[0] ? text : "-";
}

static const char *sandbox_of(struct arena *arena, const struct usage_key *key) {
    return key->name[0] ? arena_format(arena, "%s (%s)", key->name, key->tenant) : key->tenant;
}

static void print_row(struct widths widths, const char *const labels[4], const struct usage *usage) {
    print_line("%-10s  %-*s  %-*s  %-*s  %6" PRIu64 "  %13s  %13s  %11s  %10s", labels[0], widths.sandbox,
               labels[1], widths.secret, labels[2], widths.model, labels[3], usage->calls,
               tokens_format(usage->input).text, tokens_format(usage->cached).text,
               tokens_format(usage->output).text,
               usage_is_unknown(usage)                 ? "unknown"
               : usage->unpriced_calls == usage->calls ? "no price"
                                                       : usd_format(usage->usd).text);
}

static void print_table(const usage_vector *rows, const struct usage *total) {
    AUTO_ARENA struct arena arena = {0};
    struct widths widths = {sizeof "SANDBOX" - 1, sizeof "SECRET" - 1, sizeof "MODEL" - 1};
    vector_each (row, rows)
        widths = (struct widths){MAX(widths.sandbox, (int)strlen(sandbox_of(&arena, &row->key))),
                                 MAX(widths.secret, (int)strlen(row->key.secret)),
                                 MAX(widths.model, (int)strlen(row->key.model))};
    print_line("%-10s  %-*s  %-*s  %-*s  %6s  %13s  %13s  %11s  %10s", "DAY (UTC)", widths.sandbox, "SANDBOX",
               widths.secret, "SECRET", widths.model, "MODEL", "CALLS", "INPUT", "OF IT CACHED", "OUTPUT",
               "COST");
    vector_each (row, rows)
        print_row(widths,
                  (const char *[]){format_day(row->key.day).text, sandbox_of(&arena, &row->key),
                                   or_dash(row->key.secret), or_dash(row->key.model)},
                  &row->usage);
    print_row(widths, (const char *[]){"total", "", "", ""}, total);
    if (total->unpriced_calls)
        print_line("Calls with no price, which the cost leaves out: %" PRIu64 ".", total->unpriced_calls);
    if (total->reserved_calls)
        print_line("Calls with no count, or none yet, which are shown with all that they reserved: %" PRIu64
                   ".",
                   total->reserved_calls);
    if (total->uncounted_calls > total->reserved_calls)
        print_line("Calls with no count and no budget, which used more than is shown: %" PRIu64 ".",
                   total->uncounted_calls - total->reserved_calls);
}

/* The key in a variable that is not set here has no known account. */
static bool read_balances(struct arena *arena, struct policy *policy, balance_vector *balances,
                          struct error *error) {
    struct keeper_config config = KEEPER_CONFIG_NONE;
    bool is_read = true;
    config.policy = policy;
    vector_each (secret, &policy->secrets) {
        const struct spending_limit *limit = &(*secret)->quota.budget;
        if (!is_read || !spend_is_any(limit->most) ||
            ((*secret)->kind == SECRET_ENV && !secret_from_environment(*secret, &(struct error){""})))
            continue;
        AUTO_LEDGER struct ledger ledger;
        struct key_balance key = {*secret};
        struct purse *purse = ledger_open(&ledger, policy->state, error)
                                  ? purse_open(&ledger, identity_of_secret(&config, *secret), error)
                                  : NULL;
        is_read = purse && purse_read(purse, limit->period, ledger_now(), &key.balance, error);
        if (purse)
            purse_close(purse);
        if (is_read)
            vector_push(arena, balances, key);
    }
    keeper_config_free(&config);
    return is_read;
}

static void print_balance(const struct key_balance *key) {
    const struct spending_limit *limit = &key->secret->quota.budget;
    AUTO_BUFFER struct buffer line = {0};
    if (limit->most.usd)
        buffer_append_format(&line, "%s of %s%s", usd_format(key->balance.spent.usd).text,
                             usd_format(limit->most.usd).text, limit->most.tokens ? " and " : "");
    if (limit->most.tokens)
        buffer_append_format(&line, "%s of %s tokens", tokens_format(key->balance.spent.tokens).text,
                             tokens_format(limit->most.tokens).text);
    if (limit->period)
        buffer_append_format(&line, "%s, and starts afresh in %s", period_format(limit->period).text,
                             units_format_age(period_seconds_left(limit->period, ledger_now())).text);
    print_line("The secret '%s' has spent %s.", key->secret->name, buffer_string(&line));
}

static void write_spend(struct json_writer *json, struct spend spend) {
    json_begin_object(json);
    json_write_number(JSON_KEY(json, "tokens"), spend.tokens);
    json_write_raw(JSON_KEY(json, "usd"), slice_of(usd_format_exact(spend.usd).text));
    json_end_object(json);
}

static void write_balance(struct json_writer *json, const struct key_balance *key) {
    const struct spending_limit *limit = &key->secret->quota.budget;
    json_begin_object(json);
    json_write_string(JSON_KEY(json, "secret"), key->secret->name);
    write_spend(JSON_KEY(json, "limit"), limit->most);
    write_spend(JSON_KEY(json, "spent"), key->balance.spent);
    write_spend(JSON_KEY(json, "reserved"), key->balance.reserved);
    if (limit->period)
        json_write_number(JSON_KEY(json, "resets_in_s"), period_seconds_left(limit->period, ledger_now()));
    json_end_object(json);
}

static void print_json(const usage_vector *rows, const struct usage *total, const balance_vector *balances) {
    AUTO_BUFFER struct buffer text = {0};
    struct json_writer json = {&text};
    json_begin_object(&json);
    json_begin_array(JSON_KEY(&json, "rows"));
    vector_each (row, rows) {
        const struct usage_key *key = &row->key;
        json_begin_object(&json);
        json_write_string(JSON_KEY(&json, "day"), format_day(key->day).text);
        json_write_string(JSON_KEY(&json, "sandbox"), key->tenant);
        json_write_string(JSON_KEY(&json, "name"), key->name[0] ? key->name : NULL);
        json_write_string(JSON_KEY(&json, "secret"), key->secret[0] ? key->secret : NULL);
        json_write_string(JSON_KEY(&json, "model"), key->model[0] ? key->model : NULL);
        usage_write_members(&json, &row->usage);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_begin_object(JSON_KEY(&json, "total"));
    usage_write_members(&json, total);
    json_end_object(&json);
    json_begin_array(JSON_KEY(&json, "budgets"));
    vector_each (key, balances)
        write_balance(&json, key);
    json_end_array(&json);
    json_end_object(&json);
    puts(buffer_string(&text));
}

static bool is_named(const struct usage_key *key, const char *name) {
    struct slice id = slice_of(key->tenant);
    slice_take_prefix(&id, SLICE("token:"));
    return strcmp(key->tenant, name) == 0 || strncmp(key->name, name, USAGE_NAME_SIZE - 1) == 0 ||
           slice_equals(id, slice_of(name));
}

static int run_usage(struct invocation *invocation) {
    const char *sandbox = NULL;
    const char *days_text = NULL;
    bool is_json = false;
    uint64_t days = DAYS_LIMIT;
    invocation_parse(invocation, (const struct flag[]){{"sandbox", .value = &sandbox},
                                                       {"days", .value = &days_text},
                                                       {"json", &is_json},
                                                       {0}});
    if (days_text && (!slice_to_number(slice_of(days_text), DAYS_LIMIT, &days) || !days))
        invocation_reject(invocation, "--days takes a whole number such as 1 or 30");
    struct error error;
    AUTO_POLICY struct policy *policy = policy_open(invocation->policy_path, false, &error);
    if (!policy || !policy_require_path(policy->state, "state", &error))
        return error_report(false, &error, EXIT_FAILURE);

    usage_vector all = {0};
    usage_vector rows = {0};
    struct usage total = {0};
    uint64_t today = ledger_now() / PERIOD_DAY;
    bool is_whole = usage_read(&invocation->arena, policy->state, NULL, &all, &error);
    vector_each (row, &all)
        if (row->key.day + days > today && (!sandbox || is_named(&row->key, sandbox))) {
            vector_push(&invocation->arena, &rows, *row);
            usage_add(&total, &row->usage);
        }
    if (rows.count)
        qsort(rows.items, rows.count, sizeof *rows.items, compare_rows);
    balance_vector balances = {0};
    is_whole =
        (!all.count || sandbox || read_balances(&invocation->arena, policy, &balances, &error)) && is_whole;
    if (is_json)
        print_json(&rows, &total, &balances);
    else if (rows.count)
        print_table(&rows, &total);
    else if (is_whole)
        print_line("No %scall to a model is recorded in %s.", all.count ? "such " : "", policy->state);
    for (size_t i = 0; !is_json && i < balances.count; i++)
        print_balance(&balances.items[i]);
    return error_report(is_whole, &error, EXIT_FAILURE);
}

const struct command usage_command = {
    .name = "usage",
    .usage = "[-c FILE] [--sandbox ID] [--days N] [--json]",
    .summary = "Show the tokens and money spent on models, by day, sandbox, secret and model",
    .details = "      --sandbox ID   only the sandbox with this id or name, or the token with this id\n"
               "      --days N       only the last N days; 1 is today, in UTC\n"
               "      --json         print one JSON object\n\n"
               "It reads the ledger in the policy's `state` folder, and needs no running proxy.\n",
    .examples = {{"Show what was spent today", "credproxy usage --days 1"},
                 {"Get the figures of the sandbox named job, for a script",
                  "credproxy usage --sandbox job --json"}},
    .run = run_usage,
    .usage_status = EXIT_USAGE,
};

static int run_prices(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    fwrite(built_in_prices.data, 1, built_in_prices.length, stdout);
    return EXIT_SUCCESS;
}

const struct command prices_command = {
    .name = "prices",
    .usage = "",
    .summary = "Print the built-in prices of models",
    .details = "To change or add a price, put it in a file of the same form, and name that as `prices` in "
               "the policy.\n",
    .examples = {{"Start a file of your own from the built-in prices", "credproxy prices > prices.yaml"}},
    .run = run_prices,
    .usage_status = EXIT_USAGE,
};
