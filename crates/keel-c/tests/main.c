#include "tests.h"

size_t random_below(size_t bound) {
    static uint64_t state = 1;
    state = state * UINT64_C(6364136223846793005) + 1;
    return (size_t)(state >> 33) % bound;
}

int main(void) {
    CHECK(keel_last_status() == KEEL_OK && strcmp(keel_last_message(), "") == 0);
    test_stacks();
    test_rings();
    test_pools();
    test_heaps();
    test_ranges();
    test_tags();
    test_pages();
    test_threads();
    return 0;
}
