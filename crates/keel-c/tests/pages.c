#define _POSIX_C_SOURCE 200809L

#include <time.h>

#include "tests.h"

static size_t committed_by(keel_stack stack) {
    keel_stats stats;
    OK(keel_stack_stats(stack, &stats));
    return stats.committed;
}

// The room that is lent to the inline functions must follow the pages as they go.
void test_pages(void) {
    const struct timespec frame_time = {0, 10000000};
    keel_ring ring;
    keel_stack stack;
    keel_double_stack both;
    keel_stats frame;
    OK(keel_ring_create(NULL, 1, 0, &ring));
    OK(keel_stack_create(NULL, 0, &stack));
    OK(keel_double_stack_create(NULL, 0, &both));
    const keel_stack stacks[] = {stack, both.bottom, both.top};

    size_t size = 50 * MIB, committed = SIZE_MAX;
    for (int turn = 0; committed > 16 * MIB; turn++, size = 1000) {
        CHECK(turn < 6000);
        memset(keel_ring_alloc(ring, size, 8), 1, 1000);
        OK(keel_ring_stats(ring, &frame));
        OK(keel_ring_flip(ring));
        committed = frame.committed;
        for (size_t i = 0; i < COUNT(stacks); i++) {
            memset(keel_stack_alloc(stacks[i], size, 8), 1, 1000);
            committed += committed_by(stacks[i]);
            OK(keel_stack_reset(stacks[i]));
        }
        CHECK(turn != 0 || committed >= 200 * MIB);
        OK(keel_end_frame(NULL, NULL));
        nanosleep(&frame_time, NULL);
    }
    memset(keel_ring_alloc(ring, 4 * MIB, 8), 1, 4 * MIB);
    for (size_t i = 0; i < COUNT(stacks); i++) {
        memset(keel_stack_alloc(stacks[i], 4 * MIB, 8), 1, 4 * MIB);
    }
    OK(keel_ring_destroy(ring));
    OK(keel_stack_destroy(stack));
    OK(keel_double_stack_destroy(both));
}
