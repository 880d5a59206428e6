#include "tests/fuzz/fuzz.h"

#include "base/secret_memory.h"
#include "conf/load.h"

#include <signal.h>
#include <stdlib.h>
#include <time.h>

/* The sanitizer cannot see into the pool of locked memory, so here secrets live on the heap. */
__typeof__(secret_memory_new) __wrap_secret_memory_new;
__typeof__(secret_memory_free) __wrap_secret_memory_free;

void *__wrap_secret_memory_new(size_t *size) {
    return memory_new(*size);
}

void __wrap_secret_memory_free(void *memory, size_t size) {
    free(memory);
}

/* libFuzzer can limit only wall time, but ends a run in good order at SIGUSR1. */
__attribute__((constructor)) static void limit_cpu_time(void) {
    uint64_t minutes = 0;
    timer_t timer;
    if (!slice_to_number(slice_of(getenv("FUZZ_CPU_MINUTES")), INT16_MAX, &minutes))
        return;
    assert(timer_create(CLOCK_PROCESS_CPUTIME_ID,
                        &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1},
                        &timer) == 0);
    assert(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = (time_t)minutes * 60}, NULL) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz((struct slice){(const char *)data, size});
    return 0;
}

uint64_t fuzz_seed(struct slice input) {
    uint64_t hash = 14695981039346656037U; /* FNV-1a */
    for (size_t i = 0; i < input.length; i++)
        hash = (hash ^ (uint8_t)input.data[i]) * 1099511628211;
    return hash;
}

size_t fuzz_below(uint64_t *seed, size_t bound) {
    *seed = *seed * 6364136223846793005 + 1442695040888963407;
    return (size_t)((*seed >> 32) * bound >> 32);
}

struct slice fuzz_take_piece(uint64_t *seed, struct slice *text) {
    size_t bound = fuzz_below(seed, 4) ? 4 : text->length;
    struct slice piece = slice_first(*text, 1 + fuzz_below(seed, bound));
    *text = slice_skip(*text, piece.length);
    return piece;
}

char *fuzz_copy(struct slice text) {
    return text.length ? memcpy(memory_new(text.length), text.data, text.length) : memory_new(1);
}

bool fuzz_contains(struct slice text, struct slice part) {
    return text.length && memmem(text.data, text.length, part.data, part.length);
}

bool fuzz_is_within(struct slice part, struct slice whole) {
    return !part.length || (part.data >= whole.data && part.data + part.length <= whole.data + whole.length);
}

struct policy *fuzz_load_policy(struct slice text, struct error *error) {
    return policy_load(
        &(struct policy_source){"/absent/p.yaml", "p.yaml", "/absent", text, .has_findings = true}, error);
}

void fuzz_assert_canonical(const struct host *host) {
    assert(host->length <= HOST_LIMIT && strlen(host->name) == host->length);
    assert(slice_is_word(host_name(host), host->is_address ? ".:" : ".-_"));
    assert(!strpbrk(host->name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") && host->name[host->length - 1] != '.');
    struct host again;
    assert(!host_parse(host_name(host), &again));
    assert(host_equals(host, &again) && host->is_address == again.is_address);
}
