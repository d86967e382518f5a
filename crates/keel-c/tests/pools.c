#include "tests.h"

static void a_pool_holds_exactly_its_capacity(size_t size, size_t align, size_t capacity) {
    keel_pool pool;
    OK(keel_pool_create("imps", size, align, capacity, &pool));
    OK(keel_pool_prefault(pool, SIZE_MAX));
    for (size_t i = 0; i < capacity; i++) {
        CHECK(is_aligned(memset(keel_pool_alloc(pool), 1, size), align));
    }
    GIVES_NULL(keel_pool_alloc(pool), KEEL_ERROR_FULL, "(in \"imps\")");
    OK(keel_pool_destroy(pool));
}

static void a_pool_that_cannot_be_is_refused(void) {
    keel_pool pool;
    for (size_t i = 0; i < COUNT(HUGE_SIZES); i++) {
        FAILS(keel_pool_create(NULL, HUGE_SIZES[i], 8, 3, &pool), KEEL_ERROR_OVERFLOW, "overflows");
    }
    for (size_t i = 0; i < COUNT(BAD_ALIGNMENTS); i++) {
        FAILS(keel_pool_create(NULL, 8, BAD_ALIGNMENTS[i], 1, &pool), KEEL_ERROR_ALIGNMENT, "power");
    }
    FAILS(keel_pool_create(NULL, 16, 8, SIZE_MAX / 16 + 2, &pool), KEEL_ERROR_OVERFLOW, "");
    GIVES_NULL(keel_pool_alloc(pool), KEEL_ERROR_NULL, "pool is null");
}

static void only_a_live_block_of_the_pool_is_freed(void) {
    const keel_key none = {0, 0, 0};
    keel_pool pool, other;
    keel_key key, others_key;
    OK(keel_pool_create(NULL, 24, 8, 0, &pool));
    OK(keel_pool_create(NULL, 24, 8, 0, &other));
    FAILS(keel_pool_free(pool, &key), KEEL_ERROR_FOREIGN, "another allocator");
    char *block = keel_pool_alloc(pool), *others = keel_pool_alloc(other);
    OK(keel_pool_key(pool, block, &key));
    OK(keel_pool_key(other, others, &others_key));

    FAILS(keel_pool_free(pool, NULL), KEEL_ERROR_NULL, "block is null");
    FAILS(keel_pool_free(pool, others), KEEL_ERROR_FOREIGN, "another allocator");
    FAILS(keel_pool_free(pool, block + 24), KEEL_ERROR_FOREIGN, "another allocator");
    FAILS(keel_pool_free(pool, block + 8), KEEL_ERROR_ARGUMENT, "start");
    GIVES_NULL(keel_pool_get(pool, none), KEEL_ERROR_NULL, "key is null");
    GIVES_NULL(keel_pool_get(pool, others_key), KEEL_ERROR_FOREIGN, "another allocator");
    OK(keel_pool_free(pool, block));
    FAILS(keel_pool_free(pool, block), KEEL_ERROR_STALE, "already freed");

    CHECK(keel_pool_alloc(pool) == block && keel_pool_alloc(pool) != block);
    GIVES_NULL(keel_pool_get(pool, key), KEEL_ERROR_STALE, "already freed");
    OK(keel_pool_destroy(pool));
    OK(keel_pool_destroy(other));
    FAILS(keel_pool_free(pool, block), KEEL_ERROR_STALE, "destroyed");
}

static void a_pool_agrees_with_a_list_of_its_blocks(void) {
    struct {
        void *block;
        keel_key key;
    } model[50] = {{NULL, {0, 0, 0}}};
    keel_pool pool;
    keel_stats stats;
    size_t live = 0;
    OK(keel_pool_create(NULL, 20, 4, 0, &pool));
    for (int turn = 0; turn < 4000; turn++) {
        // With few places in play, the pool is often empty, and then starts over.
        const size_t place = random_below(turn < 1000 ? 3 : COUNT(model));
        CHECK(keel_pool_get(pool, model[place].key) == model[place].block);
        if (model[place].block) {
            CHECK(is_filled(model[place].block, 20, (int)place));
            OK(keel_pool_free(pool, model[place].block));
            model[place].block = NULL;
            live--;
        } else {
            model[place].block = memset(keel_pool_alloc(pool), (int)place, 20);
            OK(keel_pool_key(pool, model[place].block, &model[place].key));
            live++;
        }
    }
    OK(keel_pool_stats(pool, &stats));
    CHECK(live > 0 && stats.used == live * 24);

    void *block = NULL;
    for (; live > 0; live--) {
        OK(keel_pool_next(pool, block, &block));
        CHECK(model[*(unsigned char *)block].block == block);
        OK(keel_pool_free(pool, block));
    }
    OK(keel_pool_next(pool, block, &block));
    size_t given;
    OK(keel_pool_trim(pool, SIZE_MAX, &given));
    CHECK(block == NULL && given > 0 && keel_pool_alloc(pool));
    OK(keel_pool_destroy(pool));
}

void test_pools(void) {
    a_pool_holds_exactly_its_capacity(0, 1, 1);
    a_pool_holds_exactly_its_capacity(3, 1, 1000);
    a_pool_holds_exactly_its_capacity(1024, 32, 7);
    a_pool_holds_exactly_its_capacity(100, 128 * KIB, 3);
    a_pool_that_cannot_be_is_refused();
    only_a_live_block_of_the_pool_is_freed();
    a_pool_agrees_with_a_list_of_its_blocks();
}
