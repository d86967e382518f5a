#include "tests.h"

static keel_stats stats_of(keel_stack stack) {
    keel_stats stats;
    OK(keel_stack_stats(stack, &stats));
    return stats;
}

// Runs `test` on an empty stack, and on each end of an empty double stack.
static void on_every_end(size_t capacity, void (*test)(keel_stack)) {
    keel_stack stack;
    OK(keel_stack_create("ants", capacity, &stack));
    test(stack);
    OK(keel_stack_destroy(stack));
    for (int is_top = 0; is_top < 2; is_top++) {
        keel_double_stack both;
        OK(keel_double_stack_create("ants", capacity, &both));
        test(is_top ? both.top : both.bottom);
        OK(keel_double_stack_destroy(both));
    }
}

static void bad_requests_are_refused_and_the_stack_still_works(keel_stack stack) {
    // The first turn finds no room lent to the inline function, and the second does.
    for (int turn = 0; turn < 2; turn++) {
        for (size_t i = 0; i < COUNT(HUGE_SIZES); i++) {
            const size_t size = HUGE_SIZES[i];
            const keel_status why = size > SIZE_MAX / 2 - 7 ? KEEL_ERROR_OVERFLOW : KEEL_ERROR_FULL;
            GIVES_NULL(keel_stack_alloc(stack, size, 8), why, "ants");
        }
        for (size_t i = 0; i < COUNT(BAD_ALIGNMENTS); i++) {
            GIVES_NULL(keel_stack_alloc(stack, 8, BAD_ALIGNMENTS[i]), KEEL_ERROR_ALIGNMENT, "power");
        }
        GIVES_NULL(keel_stack_alloc(stack, 8, SIZE_MAX / 2 + 1), KEEL_ERROR_OVERFLOW, "overflows");
        const size_t product = keel_array_size(SIZE_MAX / 4 + 2, 4);
        GIVES_NULL(keel_stack_alloc(stack, product, 4), KEEL_ERROR_OVERFLOW, "overflows");
        CHECK(keel_stack_alloc(stack, 8, 8));
    }
    CHECK(stats_of(stack).used == 16);
}

static void blocks_are_aligned_and_have_addresses_of_their_own(keel_stack stack) {
    CHECK(is_aligned(memset(keel_stack_alloc(stack, 1024, 32), 1, 1024), 32));
    CHECK(is_aligned(memset(keel_stack_alloc(stack, 3, 128 * KIB), 1, 3), 128 * KIB));
    CHECK(keel_stack_alloc(stack, 5, 1) && is_aligned(keel_stack_alloc(stack, 8, 8), 8));
    void *empty = keel_stack_alloc(stack, 0, 16);
    CHECK(is_aligned(empty, 16) && keel_stack_alloc(stack, 0, 16) != empty);
}

static void the_capacity_of_1000_is_exact(keel_stack stack) {
    GIVES_NULL(keel_stack_alloc(stack, 1001, 1), KEEL_ERROR_FULL, "1000 of 1000 left");
    for (int i = 0; i < 125; i++) memset(keel_stack_alloc(stack, 8, 8), i, 8);
    GIVES_NULL(keel_stack_alloc(stack, 1, 1), KEEL_ERROR_FULL, "0 of 1000 left");
    OK(keel_stack_reset(stack));
    CHECK(stats_of(stack).used == 0 && stats_of(stack).peak == 1000);
    CHECK(keel_stack_alloc(stack, 1000, 8));
}

static void a_wrong_marker_is_refused_and_frees_nothing(keel_stack stack) {
    const keel_marker none = {{{NULL, 0}}, 0};
    keel_marker older, newer, foreign;
    keel_stack other;
    CHECK(keel_stack_alloc(stack, 8, 8));
    FAILS(keel_stack_rewind(stack, none), KEEL_ERROR_NULL, "marker");
    OK(keel_stack_create(NULL, 64, &other));
    OK(keel_stack_mark(other, &foreign));
    OK(keel_stack_mark(stack, &older));
    CHECK(keel_stack_alloc(stack, 16, 8));
    OK(keel_stack_mark(stack, &newer));
    CHECK(keel_stack_alloc(stack, 32, 8));

    FAILS(keel_stack_rewind(stack, older), KEEL_ERROR_ORDER, "newer marker");
    FAILS(keel_stack_unmark(stack, older), KEEL_ERROR_ORDER, "newer marker");
    FAILS(keel_stack_rewind(stack, foreign), KEEL_ERROR_FOREIGN, "another stack");
    OK(keel_stack_unmark(stack, newer));
    FAILS(keel_stack_rewind(stack, newer), KEEL_ERROR_STALE, "released");
    CHECK(stats_of(stack).used == 56);
    OK(keel_stack_rewind(stack, older));
    FAILS(keel_stack_rewind(stack, older), KEEL_ERROR_STALE, "released");
    CHECK(stats_of(stack).used == 8);

    OK(keel_stack_mark(stack, &older));
    OK(keel_stack_reset(stack));
    FAILS(keel_stack_rewind(stack, older), KEEL_ERROR_STALE, "reset");
    OK(keel_stack_destroy(other));
}

static void pages_come_with_a_prefault_and_go_with_a_trim(keel_stack stack) {
    size_t given;
    OK(keel_stack_prefault(stack, 2 * MIB));
    CHECK(stats_of(stack).committed >= 2 * MIB);
    const void *kept = memset(keel_stack_alloc(stack, 100, 8), 7, 100);
    const void *bumped = memset(keel_stack_alloc(stack, 80 * KIB, 8), 9, 80 * KIB);
    OK(keel_stack_trim(stack, SIZE_MAX, &given));
    CHECK(given > MIB && is_filled(kept, 100, 7) && is_filled(bumped, 80 * KIB, 9));
    // The room that was lent before the trim has gone with its pages.
    memset(keel_stack_alloc(stack, MIB, 8), 1, MIB);
}

static void a_null_or_destroyed_stack_is_refused_also_once_its_place_is_taken(void) {
    keel_stack stack, next;
    FAILS(keel_stack_create("bees", SIZE_MAX, &stack), KEEL_ERROR_OVERFLOW, "bees");
    GIVES_NULL(keel_stack_alloc(stack, 8, 8), KEEL_ERROR_NULL, "stack is null");
    FAILS(keel_stack_destroy(stack), KEEL_ERROR_NULL, "stack is null");
    FAILS(keel_stack_create(NULL, 0, NULL), KEEL_ERROR_NULL, "result");

    OK(keel_stack_create(NULL, 0, &stack));
    CHECK(keel_stack_alloc(stack, 8, 8));
    OK(keel_stack_destroy(stack));
    GIVES_NULL(keel_stack_alloc(stack, 8, 8), KEEL_ERROR_STALE, "destroyed");
    OK(keel_stack_create(NULL, 0, &next));
    CHECK(next.id.slot == stack.id.slot && keel_stack_alloc(next, 8, 8));
    GIVES_NULL(keel_stack_alloc(stack, 8, 8), KEEL_ERROR_STALE, "destroyed");
    FAILS(keel_stack_destroy(stack), KEEL_ERROR_STALE, "destroyed");

    const keel_pool no_pool = {next.id};
    GIVES_NULL(keel_pool_alloc(no_pool), KEEL_ERROR_FOREIGN, "no pool");
    const keel_double_stack single = {next, next};
    FAILS(keel_double_stack_destroy(single), KEEL_ERROR_ARGUMENT, "no end");
    OK(keel_stack_destroy(next));
}

static void the_ends_of_a_double_stack_meet_and_go_together(void) {
    keel_double_stack both;
    keel_marker marker;
    OK(keel_double_stack_create(NULL, 4096, &both));
    for (int i = 0; i < 128; i++) {
        CHECK(keel_stack_alloc(both.bottom, 8, 8) && keel_stack_alloc(both.top, 24, 8));
    }
    GIVES_NULL(keel_stack_alloc(both.top, 1, 1), KEEL_ERROR_FULL, "1024 and the top 3072");
    OK(keel_stack_mark(both.top, &marker));
    FAILS(keel_stack_rewind(both.bottom, marker), KEEL_ERROR_FOREIGN, "another stack");
    FAILS(keel_stack_destroy(both.top), KEEL_ERROR_ARGUMENT, "double stack");
    OK(keel_double_stack_destroy(both));
    GIVES_NULL(keel_stack_alloc(both.top, 8, 8), KEEL_ERROR_STALE, "destroyed");
}

// One double stack is bumped inline and one by the library, which is the model. Their sizes are whole
// multiples of every alignment, but their addresses need not be, so the alignments stay within a page.
static void the_inline_function_places_every_block_where_the_library_would(void) {
    keel_double_stack inlined, model;
    keel_marker markers[2][2];
    bool is_marked[2] = {false, false};
    OK(keel_double_stack_create(NULL, 256 * KIB, &inlined));
    OK(keel_double_stack_create(NULL, 256 * KIB, &model));
    const keel_stack ends[2][2] = {{inlined.bottom, model.bottom}, {inlined.top, model.top}};
    const uintptr_t apart = (uintptr_t)keel_stack_alloc(inlined.bottom, 8, 8) -
                            (uintptr_t)keel_stack_alloc_slow(model.bottom, 8, 8);
    size_t refused = 0;
    for (int turn = 0; turn < 20000; turn++) {
        const size_t side = random_below(2), choice = random_below(1000);
        const keel_stack *end = ends[side];
        if (choice < 990) {
            const size_t size = random_below(choice < 900 ? 40 : 4000);
            const size_t align = (size_t)1 << random_below(choice % 16 == 0 ? 13 : 6);
            void *block = keel_stack_alloc(end[0], size, align);
            void *expected = keel_stack_alloc_slow(end[1], size, align);
            CHECK(expected ? (uintptr_t)block - (uintptr_t)expected == apart : block == NULL);
            if (block) memset(block, 1, size);
            refused += !block;
            continue;
        }
        for (int i = 0; i < 2; i++) {
            if (choice == 999) OK(keel_stack_reset(end[i]));
            else if (is_marked[side]) OK(keel_stack_rewind(end[i], markers[side][i]));
            else OK(keel_stack_mark(end[i], &markers[side][i]));
        }
        is_marked[side] = choice != 999 && !is_marked[side];
        CHECK(stats_of(end[0]).used == stats_of(end[1]).used);
        CHECK(stats_of(end[0]).peak == stats_of(end[1]).peak);
    }
    CHECK(refused > 0 && refused < 10000);
    OK(keel_double_stack_destroy(inlined));
    OK(keel_double_stack_destroy(model));
}

static void most_blocks_need_no_call(keel_stack stack) {
    void *block;
    CHECK(keel_stack_alloc(stack, 8, 8) && keel_bump(stack.id, 100, 16, &block));
}

void test_stacks(void) {
    on_every_end(0, bad_requests_are_refused_and_the_stack_still_works);
    on_every_end(MIB, blocks_are_aligned_and_have_addresses_of_their_own);
    on_every_end(1000, the_capacity_of_1000_is_exact);
    on_every_end(0, a_wrong_marker_is_refused_and_frees_nothing);
    on_every_end(0, pages_come_with_a_prefault_and_go_with_a_trim);
    on_every_end(0, most_blocks_need_no_call);
    a_null_or_destroyed_stack_is_refused_also_once_its_place_is_taken();
    the_ends_of_a_double_stack_meet_and_go_together();
    the_inline_function_places_every_block_where_the_library_would();
}
