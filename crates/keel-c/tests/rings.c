#include "tests.h"

static void a_block_lasts_as_many_flips_as_the_ring_has_frames(size_t frames) {
    keel_ring ring;
    keel_stats stats;
    char *blocks[40];
    OK(keel_ring_create(NULL, frames, 0, &ring));
    for (size_t frame = 0; frame < COUNT(blocks); frame++) {
        CHECK(keel_ring_alloc(ring, 3, 1));
        blocks[frame] = memset(keel_ring_alloc(ring, 100, 4), (int)frame, 100);
        for (size_t age = 0; age < frames && age <= frame; age++) {
            CHECK(is_filled(blocks[frame - age], 100, (int)(frame - age)));
        }
        CHECK(frame < frames || blocks[frame] == blocks[frame - frames]);
        OK(keel_ring_flip(ring));
    }
    OK(keel_ring_stats(ring, &stats));
    CHECK(stats.used == 0 && stats.peak == 112);
    OK(keel_ring_destroy(ring));
}

static void bad_requests_are_refused_and_the_capacity_is_exact(void) {
    keel_ring ring;
    FAILS(keel_ring_create(NULL, 0, 0, &ring), KEEL_ERROR_ARGUMENT, "not 0");
    FAILS(keel_ring_create(NULL, KEEL_MAX_FRAMES + 1, 0, &ring), KEEL_ERROR_ARGUMENT, "not 17");
    FAILS(keel_ring_create(NULL, 2, SIZE_MAX - 1, &ring), KEEL_ERROR_OVERFLOW, "overflows");
    FAILS(keel_ring_flip(ring), KEEL_ERROR_NULL, "null");

    OK(keel_ring_create("ui", 2, 1003, &ring));
    for (int frame = 0; frame < 3; frame++) {
        GIVES_NULL(keel_ring_alloc(ring, 1004, 1), KEEL_ERROR_FULL, "1003 of 1003 left (in \"ui\")");
        for (int i = 0; i < 125; i++) CHECK(keel_ring_alloc(ring, 8, 8));
        for (size_t i = 0; i < COUNT(HUGE_SIZES); i++) CHECK(!keel_ring_alloc(ring, HUGE_SIZES[i], 1));
        GIVES_NULL(keel_ring_alloc(ring, 1, 3), KEEL_ERROR_ALIGNMENT, "power of two");
        GIVES_NULL(keel_ring_alloc(ring, 4, 1), KEEL_ERROR_FULL, "3 of 1003 left");
        CHECK(keel_ring_alloc(ring, 3, 1) && !keel_ring_alloc(ring, 1, 1));
        OK(keel_ring_flip(ring));
    }
    OK(keel_ring_destroy(ring));
    GIVES_NULL(keel_ring_alloc(ring, 8, 8), KEEL_ERROR_STALE, "destroyed");
    FAILS(keel_ring_destroy(ring), KEEL_ERROR_STALE, "destroyed");
}

static void a_trim_leaves_the_blocks_of_every_frame(void) {
    keel_ring ring;
    size_t given;
    const void *blocks[2];
    OK(keel_ring_create(NULL, 2, 0, &ring));
    OK(keel_ring_prefault(ring, MIB));
    for (int frame = 0; frame < 2; frame++) {
        OK(keel_ring_flip(ring));
        CHECK(keel_ring_alloc(ring, 8, 8));
        blocks[frame] = memset(keel_ring_alloc(ring, 20 * KIB, 8), 5, 20 * KIB);
    }
    OK(keel_ring_trim(ring, SIZE_MAX, &given));
    CHECK(given > MIB && is_filled(blocks[0], 20 * KIB, 5) && is_filled(blocks[1], 20 * KIB, 5));
    memset(keel_ring_alloc(ring, 40 * KIB, 8), 1, 40 * KIB);
    OK(keel_ring_destroy(ring));
}

void test_rings(void) {
    a_block_lasts_as_many_flips_as_the_ring_has_frames(1);
    a_block_lasts_as_many_flips_as_the_ring_has_frames(3);
    a_block_lasts_as_many_flips_as_the_ring_has_frames(KEEL_MAX_FRAMES);
    bad_requests_are_refused_and_the_capacity_is_exact();
    a_trim_leaves_the_blocks_of_every_frame();
}
