#include "tests.h"

static const keel_budget EVERYTHING = {SIZE_MAX, 0, 0};

struct moves {
    size_t count;
    keel_range_move list[4096];
};

static void keep_move(void *user, const keel_range_move *planned) {
    struct moves *moves = user;
    CHECK(moves->count < COUNT(moves->list));
    moves->list[moves->count++] = *planned;
}

static uint64_t offset_of(keel_ranges ranges, keel_range range) {
    keel_span span;
    OK(keel_ranges_get(ranges, range, &span));
    return span.offset;
}

static void wrong_ranges_and_requests_are_refused(void) {
    keel_ranges ranges, other;
    keel_range freed, foreign, none, kept[2];
    keel_span span;
    FAILS(keel_ranges_create(NULL, UINT64_MAX, 1, 0, &ranges), KEEL_ERROR_OVERFLOW, "overflows");
    FAILS(keel_ranges_next_frame(ranges), KEEL_ERROR_NULL, "null");
    OK(keel_ranges_create("vertices", 100, 2, 0, &ranges));
    OK(keel_ranges_create(NULL, 100, 2, 0, &other));
    OK(keel_ranges_alloc(other, 1, 1, &foreign));
    OK(keel_ranges_alloc(ranges, 1, 1, &freed));
    OK(keel_ranges_free(ranges, freed));
    FAILS(keel_ranges_alloc(ranges, 1, 0, &none), KEEL_ERROR_ALIGNMENT, "vertices");
    FAILS(keel_ranges_alloc(ranges, UINT64_MAX, 12, &none), KEEL_ERROR_FULL, "vertices");
    FAILS(keel_ranges_grow(ranges, UINT64_MAX), KEEL_ERROR_OVERFLOW, "vertices");
    FAILS(keel_ranges_defragment(ranges, EVERYTHING, NULL, NULL, NULL), KEEL_ERROR_NULL, "copies");
    FAILS(keel_ranges_begin_moves(ranges, EVERYTHING, NULL, NULL, NULL), KEEL_ERROR_NULL, "copy");
    for (int i = 0; i < 2; i++) OK(keel_ranges_alloc(ranges, 5, 12, &kept[i]));
    FAILS(keel_ranges_alloc(ranges, 1, 1, &none), KEEL_ERROR_TOO_MANY, "as many blocks");

    const keel_range wrong[] = {none, freed, foreign};
    const keel_status whys[] = {KEEL_ERROR_NULL, KEEL_ERROR_STALE, KEEL_ERROR_FOREIGN};
    for (size_t i = 0; i < COUNT(wrong); i++) {
        FAILS(keel_ranges_get(ranges, wrong[i], &span), whys[i], "vertices");
        FAILS(keel_ranges_get_for_write(ranges, wrong[i], &span), whys[i], "vertices");
        FAILS(keel_ranges_set_pinned(ranges, wrong[i], true), whys[i], "vertices");
        FAILS(keel_ranges_free(ranges, wrong[i]), whys[i], "vertices");
    }
    CHECK(offset_of(ranges, kept[0]) == 0 && offset_of(ranges, kept[1]) == 12);
    OK(keel_ranges_destroy(ranges));
    OK(keel_ranges_destroy(other));
    FAILS(keel_ranges_destroy(ranges), KEEL_ERROR_STALE, "destroyed");
}

static void kinds_frames_and_capacity_are_passed_on(void) {
    static struct moves moves;
    keel_ranges ranges;
    keel_range buffer, image, large;
    uint64_t capacity;
    OK(keel_ranges_create(NULL, 2048, 10, 1024, &ranges));
    OK(keel_ranges_alloc(ranges, 100, 4, &buffer));
    OK(keel_ranges_alloc_optimal(ranges, 256, 256, &image));
    CHECK(offset_of(ranges, image) == 1024);

    OK(keel_ranges_set_frames_in_flight(ranges, 1));
    OK(keel_ranges_free(ranges, buffer));
    CHECK(keel_ranges_alloc(ranges, 1024, 1, &large) != KEEL_OK);
    OK(keel_ranges_next_frame(ranges));
    OK(keel_ranges_set_frames_in_flight(ranges, 0));
    OK(keel_ranges_set_pinned(ranges, image, true));
    OK(keel_ranges_defragment(ranges, EVERYTHING, keep_move, &moves, NULL));
    CHECK(moves.count == 0);
    OK(keel_ranges_set_pinned(ranges, image, false));
    OK(keel_ranges_grow(ranges, 3072));
    OK(keel_ranges_make_room(ranges, 2048, 1024, keep_move, &moves));
    CHECK(moves.count == 1 && moves.list[0].from == 1024 && moves.list[0].size == 256);
    FAILS(keel_ranges_confirm(ranges, moves.list[0], NULL), KEEL_ERROR_STALE, "not pending");

    OK(keel_ranges_defragment(ranges, EVERYTHING, keep_move, &moves, NULL));
    OK(keel_ranges_shrink(ranges, 0, &capacity));
    CHECK(capacity == 256);
    OK(keel_ranges_destroy(ranges));
}

// There are more ranges to move than can be pending at once.
static void each_pending_move_ends_once(void) {
    static keel_range all[10000];
    static struct moves moves;
    keel_ranges ranges, other;
    keel_move_outcome outcome;
    keel_defrag_stats stats;
    keel_span span;
    OK(keel_ranges_create(NULL, 20000, COUNT(all), 0, &ranges));
    OK(keel_ranges_create(NULL, 1, 1, 0, &other));
    for (size_t i = 0; i < COUNT(all); i++) OK(keel_ranges_alloc(ranges, 1, 1, &all[i]));
    for (size_t i = 0; i < COUNT(all) / 2; i++) OK(keel_ranges_free(ranges, all[i]));
    for (int i = 0; i < 2; i++) OK(keel_ranges_begin_moves(ranges, EVERYTHING, keep_move, &moves, NULL));
    CHECK(moves.count == 4096);

    const keel_range_move *list = moves.list;
    FAILS(keel_ranges_confirm(other, list[0], NULL), KEEL_ERROR_FOREIGN, "another allocator");
    OK(keel_ranges_cancel(ranges, list[0]));
    OK(keel_ranges_get_for_write(ranges, list[1].range, &span));
    OK(keel_ranges_free(ranges, list[2].range));
    for (size_t i = 1; i < moves.count; i++) {
        OK(keel_ranges_confirm(ranges, list[i], &outcome));
        CHECK(outcome == (i == 1 ? KEEL_STAYED : i == 2 ? KEEL_FREED : KEEL_MOVED));
        CHECK(i == 2 || offset_of(ranges, list[i].range) == (i == 1 ? list[i].from : list[i].to));
    }
    const keel_range_move ended = list[3];
    keel_step step = {0, 0, 0, false};
    for (size_t turn = 0; !step.settled; turn++) {
        CHECK(turn < COUNT(all));
        moves.count = 0;
        OK(keel_ranges_begin_moves(ranges, EVERYTHING, keep_move, &moves, &step));
        FAILS(keel_ranges_cancel(ranges, ended), KEEL_ERROR_STALE, "not pending");
        for (size_t i = 0; i < moves.count; i++) OK(keel_ranges_confirm(ranges, list[i], NULL));
    }
    OK(keel_ranges_defrag_stats(ranges, &stats));
    CHECK(stats.blocks == 4999 && stats.top == 4999);
    OK(keel_ranges_destroy(ranges));
    OK(keel_ranges_destroy(other));
}

void test_ranges(void) {
    wrong_ranges_and_requests_are_refused();
    kinds_frames_and_capacity_are_passed_on();
    each_pending_move_ends_once();
}
