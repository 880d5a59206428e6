#include "proxy/worker/exchange/quota.h"

#include "base/buffer.h"
#include "proxy/common/digest.h"
#include "proxy/common/worker_protocol.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

struct tally {
    struct buffer key;
    uint16_t place; /* in each lane */
    unsigned open;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table by_key;
static struct quota_lane *lanes; /* NULL for a private proxy */
static uint64_t own_lane;

void quotas_share(const struct control_message *message) {
    pthread_mutex_lock(&lock);
    if (!lanes && message->descriptor_count &&
        slice_to_number(message->fields[0], QUOTA_LANE_COUNT - 1, &own_lane)) {
        void *memory = mmap(NULL, QUOTA_LANE_COUNT * sizeof *lanes, PROT_READ | PROT_WRITE, MAP_SHARED,
                            message->descriptors[0], 0);
        lanes = memory_require(memory == MAP_FAILED ? NULL : memory);
    }
    pthread_mutex_unlock(&lock);
}

static struct tally *tally_for(const struct rule *rule, const char *tenant) {
    AUTO_BUFFER struct buffer key = {0};
    buffer_append(&key, slice_of(tenant));
    buffer_append_byte(&key, ' ');
    buffer_append(&key, slice_of(rule->quota->key));
    struct tally *tally = table_get(&by_key, NULL, buffer_slice(&key));
    if (!tally) {
        tally = memory_new(sizeof *tally);
        table_put(&by_key, NULL, buffer_slice(&key), tally);
        if (lanes)
            memcpy(&tally->place, digest_of(buffer_slice(&key)).bytes, sizeof tally->place);
        tally->key = key;
        key = (struct buffer){0};
    }
    return tally;
}

/* Returns how many requests are then open in all workers. It adds its own before it reads the others', so two
 * workers never both take the last place. */
static uint64_t count_up(struct tally *tally) {
    uint64_t open = ++tally->open;
    if (lanes)
        lanes[own_lane].open[tally->place]++;
    for (size_t lane = 0; lanes && lane < QUOTA_LANE_COUNT; lane++)
        open += lane == own_lane ? 0 : lanes[lane].open[tally->place];
    return open;
}

static void count_down(struct tally *tally) {
    if (lanes)
        lanes[own_lane].open[tally->place]--;
    if (--tally->open == 0) {
        table_remove(&by_key, NULL, buffer_slice(&tally->key));
        buffer_free(&tally->key);
        free(tally);
    }
}

bool quota_take(const struct rule *rule, const char *tenant, struct ticket *ticket) {
    ticket->is_taken |= !rule->quota || !rule->quota->concurrent;
    if (ticket->is_taken)
        return true;
    pthread_mutex_lock(&lock);
    struct tally *tally = tally_for(rule, tenant);
    if (count_up(tally) <= rule->quota->concurrent)
        ticket->tally = tally;
    else
        count_down(tally);
    pthread_mutex_unlock(&lock);
    ticket->is_taken = ticket->tally != NULL;
    return ticket->is_taken;
}

void quota_return(struct ticket *ticket) {
    if (!ticket->tally)
        return;
    pthread_mutex_lock(&lock);
    count_down(ticket->tally);
    pthread_mutex_unlock(&lock);
    ticket->tally = NULL;
}

void quotas_free(void) {
    table_free(&by_key);
}
