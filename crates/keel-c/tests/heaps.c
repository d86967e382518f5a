#include "tests.h"

static const keel_budget EVERYTHING = {SIZE_MAX, 0, 0};

static void wrong_handles_and_requests_are_refused(void) {
    keel_heap heap, other;
    keel_handle freed, foreign, none;
    FAILS(keel_heap_create(NULL, SIZE_MAX, &heap), KEEL_ERROR_OVERFLOW, "overflows");
    FAILS(keel_heap_alloc(heap, 8, 8, &none), KEEL_ERROR_NULL, "heap is null");
    OK(keel_heap_create("meshes", MIB, &heap));
    OK(keel_heap_create(NULL, 0, &other));
    FAILS(keel_heap_alloc(heap, 8, 8, NULL), KEEL_ERROR_NULL, "result");
    OK(keel_heap_alloc(other, 8, 8, &foreign));
    OK(keel_heap_alloc(heap, 8, 8, &freed));
    for (size_t i = 0; i < COUNT(HUGE_SIZES); i++) {
        CHECK(keel_heap_alloc(heap, HUGE_SIZES[i], 8, &none) != KEEL_OK);
        CHECK(last_error_is(KEEL_ERROR_OVERFLOW, "meshes") || last_error_is(KEEL_ERROR_FULL, "meshes"));
        CHECK(keel_heap_resize(heap, freed, HUGE_SIZES[i]) == keel_last_status());
        CHECK(last_error_is(KEEL_ERROR_OVERFLOW, "meshes") || last_error_is(KEEL_ERROR_FULL, "meshes"));
    }
    for (size_t i = 0; i < COUNT(BAD_ALIGNMENTS); i++) {
        const size_t align = BAD_ALIGNMENTS[i];
        FAILS(keel_heap_alloc(heap, 8, align, &none), KEEL_ERROR_ALIGNMENT, "power");
        FAILS(keel_heap_make_room(heap, 8, align, NULL, NULL), KEEL_ERROR_ALIGNMENT, "power");
    }
    OK(keel_heap_free(heap, freed));
    keel_handle successor;
    OK(keel_heap_alloc(heap, 8, 8, &successor));

    const keel_handle handles[] = {none, freed, foreign};
    const keel_status whys[] = {KEEL_ERROR_NULL, KEEL_ERROR_STALE, KEEL_ERROR_FOREIGN};
    for (size_t i = 0; i < COUNT(handles); i++) {
        size_t size = 1;
        GIVES_NULL(keel_heap_get(heap, handles[i], &size), whys[i], "meshes");
        GIVES_NULL(keel_heap_read(heap, handles[i], NULL), whys[i], "meshes");
        GIVES_NULL(keel_heap_pin(heap, handles[i]), whys[i], "meshes");
        FAILS(keel_heap_unpin(heap, handles[i]), whys[i], "meshes");
        FAILS(keel_heap_resize(heap, handles[i], 9), whys[i], "meshes");
        FAILS(keel_heap_free(heap, handles[i]), whys[i], "meshes");
        CHECK(size == 0 && keel_heap_read(heap, successor, NULL));
    }
    OK(keel_heap_destroy(heap));
    OK(keel_heap_destroy(other));
    GIVES_NULL(keel_heap_read(heap, successor, NULL), KEEL_ERROR_STALE, "destroyed");
}

struct watcher {
    keel_heap heap;
    keel_heap_move last;
};

static void watch_and_call_back(void *user, const keel_heap_move *moved) {
    struct watcher *watcher = user;
    watcher->last = *moved;
    GIVES_NULL(keel_heap_read(watcher->heap, moved->handle, NULL), KEEL_ERROR_BUSY, "callback");
    FAILS(keel_heap_free(watcher->heap, moved->handle), KEEL_ERROR_BUSY, "callback");
    FAILS(keel_heap_destroy(watcher->heap), KEEL_ERROR_BUSY, "callback");
}

static void a_fragmented_heap_compacts_around_a_pin(void) {
    const keel_budget nothing = {0, 0, 0};
    struct watcher watcher;
    keel_handle blocks[3], large;
    keel_step step;
    OK(keel_heap_create(NULL, 3 * KIB, &watcher.heap));
    const keel_heap heap = watcher.heap;
    for (int i = 0; i < 3; i++) OK(keel_heap_alloc(heap, KIB, 16, &blocks[i]));
    const void *was = memset(keel_heap_pin(heap, blocks[1]), 7, KIB);
    OK(keel_heap_free(heap, blocks[0]));
    OK(keel_heap_free(heap, blocks[2]));
    FAILS(keel_heap_alloc(heap, 2 * KIB, 16, &large), KEEL_ERROR_FRAGMENTED, "fragmented");
    FAILS(keel_heap_make_room(heap, 2 * KIB, 16, NULL, NULL), KEEL_ERROR_FRAGMENTED, "fragmented");

    OK(keel_heap_unpin(heap, blocks[1]));
    OK(keel_heap_defragment(heap, nothing, NULL, NULL, &step));
    CHECK(step.moves == 0 && keel_heap_read(heap, blocks[1], NULL) == was);
    OK(keel_heap_defragment(heap, EVERYTHING, watch_and_call_back, &watcher, &step));
    CHECK(step.moves == 1 && step.bytes == KIB && step.settled);
    CHECK(watcher.last.from == was && watcher.last.size == KIB && is_filled(watcher.last.to, KIB, 7));
    CHECK(keel_heap_get(heap, watcher.last.handle, NULL) == watcher.last.to);
    OK(keel_heap_alloc(heap, 2 * KIB, 16, &large));
    OK(keel_heap_destroy(heap));
}

static void blocks_keep_their_bytes_and_alignment_through_steps(void) {
    struct {
        keel_handle handle;
        size_t size, align;
    } model[60] = {{{0, 0, 0}, 0, 0}};
    // Some blocks are larger than this, and so are written while they are being copied.
    const keel_budget budget = {2 * KIB, 0, 1000000000};
    keel_heap heap;
    keel_defrag_stats moved;
    OK(keel_heap_create(NULL, 0, &heap));
    OK(keel_heap_prefault(heap, 64 * KIB));
    OK(keel_heap_prefault_blocks(heap, COUNT(model)));
    for (int turn = 0; turn < 3000; turn++) {
        const size_t place = random_below(COUNT(model)), old = model[place].size;
        const size_t size = random_below(turn % 8 == 0 ? 9000 : 300);
        keel_handle *handle = &model[place].handle;
        size_t found;
        const void *block = keel_heap_read(heap, *handle, &found);
        CHECK(found == old && is_filled(block, old, (int)place));
        if (block == NULL) {
            model[place].align = (size_t)1 << random_below(9);
            OK(keel_heap_alloc(heap, size, model[place].align, handle));
        } else if (turn % 3 == 0) {
            OK(keel_heap_resize(heap, *handle, size));
        } else {
            CHECK(is_aligned(block, model[place].align));
            OK(keel_heap_free(heap, *handle));
            model[place].size = 0;
            continue;
        }
        char *bytes = keel_heap_get(heap, *handle, &model[place].size);
        CHECK(model[place].size == size && (size <= old || is_filled(bytes + old, size - old, 0)));
        memset(bytes, (int)place, size);
        for (int i = 0; i < (turn % 100 == 0 ? 100 : 1); i++) {
            OK(keel_heap_defragment(heap, budget, NULL, NULL, NULL));
        }
    }
    keel_stats stats;
    OK(keel_heap_trim(heap, SIZE_MAX, NULL));
    OK(keel_heap_stats(heap, &stats));
    OK(keel_heap_defrag_stats(heap, &moved));
    CHECK(moved.bytes_moved > 0 && moved.used == stats.used);
    OK(keel_heap_destroy(heap));
}

void test_heaps(void) {
    wrong_handles_and_requests_are_refused();
    a_fragmented_heap_compacts_around_a_pin();
    blocks_keep_their_bytes_and_alignment_through_steps();
}
