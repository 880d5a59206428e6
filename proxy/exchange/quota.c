#include "proxy/exchange/quota.h"

#include "base/buffer.h"
#include "base/list.h"
#include "base/system.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    LIMIT_COUNT = 1 + 2 * PART_COUNT
};

struct tally {
    struct list link;
    char *key;
    struct buffer times; /* of the requests within the period, oldest first */
    uint64_t idle_at;
    unsigned open;
};

struct limit {
    const struct quota *quota;
    const char *tenant; /* "" for all together */
    struct tally *tally;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table by_key;
static struct list tallies;
static size_t count_at_sweep;

static void sweep(uint64_t now) {
    list_each (link, &tallies) {
        struct tally *tally = CONTAINER_OF(link, struct tally, link);
        if (tally->open || now < tally->idle_at)
            continue;
        table_remove(&by_key, NULL, slice_of(tally->key));
        list_remove(link);
        buffer_free(&tally->times);
        free(tally->key);
        free(tally);
    }
    count_at_sweep = by_key.count;
}

static struct tally *tally_for(const struct limit *limit) {
    AUTO_BUFFER struct buffer key = {0};
    buffer_append(&key, slice_of(limit->tenant));
    buffer_append_byte(&key, ' ');
    buffer_append(&key, slice_of(limit->quota->key));
    struct tally *tally = table_get(&by_key, NULL, buffer_slice(&key));
    if (!tally) {
        tally = memory_new(sizeof *tally);
        tally->key = memory_format("%s", buffer_string(&key));
        table_put(&by_key, NULL, buffer_slice(&key), tally);
        list_append(&tallies, &tally->link);
    }
    return tally;
}

static uint64_t time_at(const struct tally *tally, size_t index) {
    uint64_t time = 0;
    memcpy(&time, buffer_slice(&tally->times).data + index * sizeof time, sizeof time);
    return time;
}

static enum reason check(const struct limit *limit, uint64_t now, uint64_t *wait_ms) {
    const struct quota *quota = limit->quota;
    struct tally *tally = limit->tally;
    while (buffer_length(&tally->times) && time_at(tally, 0) + quota->period_ms <= now)
        buffer_consume(&tally->times, sizeof now);
    size_t count = buffer_length(&tally->times) / sizeof now;
    if (quota->count && count >= quota->count) {
        uint64_t wait = time_at(tally, count - quota->count) + quota->period_ms - now;
        *wait_ms = wait > *wait_ms ? wait : *wait_ms;
        return REASON_RATE;
    }
    return quota->concurrent && tally->open >= quota->concurrent ? REASON_CONCURRENT : REASON_NONE;
}

static void count_request(const struct limit *limit, uint64_t now, struct ticket *ticket) {
    if (limit->quota->count) {
        buffer_append(&limit->tally->times, (struct slice){(const char *)&now, sizeof now});
        limit->tally->idle_at = now + limit->quota->period_ms;
    }
    if (limit->quota->concurrent) {
        limit->tally->open++;
        ticket->tally = limit->tally;
    }
}

static void add_secrets(const struct credential *credential, struct limit *limits, size_t *count) {
    for (size_t i = 0; credential && i < PART_COUNT; i++)
        if (credential->auth.parts[i] && credential->auth.parts[i]->quota.count)
            limits[(*count)++] = (struct limit){&credential->auth.parts[i]->quota, ""};
}

enum reason quota_take(const struct rule *rule, const char *tenant, struct ticket *ticket,
                       uint64_t *wait_ms) {
    struct limit limits[LIMIT_COUNT];
    size_t count = 0;
    if (rule->quota)
        limits[count++] = (struct limit){rule->quota, tenant};
    add_secrets(rule->credential, limits, &count);
    add_secrets(rule->certificate, limits, &count);
    if (!count)
        return REASON_NONE;

    enum reason reason = REASON_NONE;
    pthread_mutex_lock(&lock);
    uint64_t now = clock_now();
    if (by_key.count > 2 * count_at_sweep + LIMIT_COUNT)
        sweep(now);
    for (size_t i = 0; i < count; i++) {
        limits[i].tally = tally_for(&limits[i]);
        enum reason own = check(&limits[i], now, wait_ms);
        reason = own ? own : reason;
    }
    for (size_t i = 0; i < count && !reason; i++)
        count_request(&limits[i], now, ticket);
    pthread_mutex_unlock(&lock);
    return reason;
}

void quota_return(struct ticket *ticket) {
    if (!ticket->tally)
        return;
    pthread_mutex_lock(&lock);
    ticket->tally->open--;
    pthread_mutex_unlock(&lock);
    ticket->tally = NULL;
}

void quotas_free(void) {
    sweep(UINT64_MAX);
    table_free(&by_key);
}
