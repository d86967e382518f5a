#include "tests.h"

static bool is_current(keel_tag tag) {
    keel_tag current;
    OK(keel_tag_current(&current));
    return current.number == tag.number;
}

static void tags_are_left_in_order(void) {
    const keel_tag unknown = {12345678};
    keel_tag outside, audio, again, ui, none;
    OK(keel_tag_current(&outside));
    OK(keel_tag_enter(outside));
    OK(keel_tag_leave(outside));
    FAILS(keel_tag_named(NULL, &none), KEEL_ERROR_NULL, "name");
    FAILS(keel_tag_named("\xff", &none), KEEL_ERROR_ARGUMENT, "UTF-8");
    FAILS(keel_tag_enter(none), KEEL_ERROR_NULL, "tag is null");
    FAILS(keel_tag_enter(unknown), KEEL_ERROR_STALE, "no tag");
    OK(keel_tag_named("audio", &audio));
    OK(keel_tag_named("audio", &again));
    OK(keel_tag_named("ui", &ui));

    OK(keel_tag_enter(audio));
    for (int depth = 1; depth < KEEL_MAX_TAG_DEPTH; depth++) OK(keel_tag_enter(ui));
    FAILS(keel_tag_enter(audio), KEEL_ERROR_TOO_MANY, "64 tags");
    FAILS(keel_tag_leave(audio), KEEL_ERROR_ORDER, "after \"audio\"");
    CHECK(is_current(ui));
    for (int depth = 1; depth < KEEL_MAX_TAG_DEPTH; depth++) OK(keel_tag_leave(ui));
    FAILS(keel_tag_leave(ui), KEEL_ERROR_STALE, "not in the tag \"ui\"");
    CHECK(is_current(again));
    OK(keel_tag_leave(again));
    CHECK(is_current(outside));
}

static void count_warning(void *user, keel_tag tag, const char *message) {
    keel_usage usage;
    OK(keel_tag_usage(tag, &usage));
    CHECK(strstr(message, "\"level\"") && usage.live > 0);
    ++*(int *)user;
}

static int warnings_of_a_frame(void) {
    int count = 0;
    OK(keel_end_frame(count_warning, &count));
    return count;
}

static void an_allocator_counts_under_its_tag_and_within_its_limit(void) {
    keel_tag level;
    keel_stack stack;
    keel_pool pool;
    keel_heap heap;
    keel_handle handle;
    keel_usage usage;
    OK(keel_tag_named("level", &level));
    OK(keel_tag_enter(level));
    OK(keel_stack_create(NULL, 0, &stack));
    OK(keel_pool_create(NULL, 4 * MIB, 8, 0, &pool));
    OK(keel_heap_create(NULL, 0, &heap));
    OK(keel_tag_leave(level));

    OK(keel_tag_warn_above(level, MIB));
    CHECK(warnings_of_a_frame() == 0 && keel_stack_alloc(stack, 2 * MIB, 8));
    CHECK(warnings_of_a_frame() == 1);
    OK(keel_tag_last_frame(level, &usage));
    CHECK(usage.live >= 2 * MIB && usage.live < 3 * MIB);

    OK(keel_tag_fail_above(level, 4 * MIB));
    GIVES_NULL(keel_stack_alloc(stack, 4 * MIB, 8), KEEL_ERROR_REFUSED, "could not get memory");
    GIVES_NULL(keel_pool_alloc(pool), KEEL_ERROR_REFUSED, "could not get memory");
    FAILS(keel_heap_alloc(heap, 4 * MIB, 8, &handle), KEEL_ERROR_REFUSED, "could not get memory");
    CHECK(warnings_of_a_frame() == 1);
    OK(keel_tag_lift_limit(level));
    CHECK(keel_pool_alloc(pool) && warnings_of_a_frame() == 0);

    OK(keel_stack_destroy(stack));
    OK(keel_pool_destroy(pool));
    OK(keel_heap_destroy(heap));
    OK(keel_tag_usage(level, &usage));
    CHECK(usage.live == 0 && usage.peak >= 6 * MIB);
}

static void a_loop_that_ends_frames_keeps_dropped_pages_until_a_trim(void) {
    keel_stack stack;
    size_t given = 0;
    OK(keel_idle(0));
    OK(keel_idle(UINT64_MAX));
    // A quarter of a second after a frame the loop counts as ended, so a pause here calls for another try.
    for (int tries = 0; given < 8 * MIB; tries++) {
        CHECK(tries < 10);
        OK(keel_stack_create(NULL, 0, &stack));
        OK(keel_stack_prefault(stack, 8 * MIB));
        OK(keel_end_frame(NULL, NULL));
        OK(keel_stack_destroy(stack));
        OK(keel_trim(SIZE_MAX, &given));
    }
}

void test_tags(void) {
    FAILS(keel_count_malloc(), KEEL_ERROR_FOREIGN, "malloc is not");
    tags_are_left_in_order();
    an_allocator_counts_under_its_tag_and_within_its_limit();
    a_loop_that_ends_frames_keeps_dropped_pages_until_a_trim();
}
