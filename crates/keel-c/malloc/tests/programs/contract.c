/* What C, POSIX and glibc's manual promise. The argument names a part. */
#include "check.h"
#include <sys/resource.h>

#define MIB ((size_t)1 << 20)
#define FAILS(call, code) (errno = 0, CHECK((call) == NULL && errno == (code)))

static void edges(void) {
    void *none = malloc(0), *other = calloc(0, 5), *third = realloc(NULL, 0);
    CHECK(none && other && third && none != other && other != third);
    CHECK(realloc(none, 0) == NULL && malloc_usable_size(NULL) == 0);
    free(other), free(third), free(NULL);

    size_t absurd[] = {SIZE_MAX, SIZE_MAX - 7, SIZE_MAX - 4096, (size_t)PTRDIFF_MAX + 1,
                       PTRDIFF_MAX, PTRDIFF_MAX - 20, PTRDIFF_MAX - 9000, (size_t)1 << 50};
    for (size_t size = 100; size <= 100 * MIB; size *= 1000) {
        char *kept = memset(malloc(size), 7, 100);
        for (int at = 0; at < 8; at++) {
            void *result = kept;
            FAILS(malloc(absurd[at]), ENOMEM), FAILS(calloc(1, absurd[at]), ENOMEM);
            FAILS(realloc(kept, absurd[at]), ENOMEM), FAILS(memalign(64, absurd[at]), ENOMEM);
            FAILS(valloc(absurd[at]), ENOMEM), FAILS(pvalloc(absurd[at]), ENOMEM);
            CHECK(posix_memalign(&result, 64, absurd[at]) == ENOMEM && result == kept);
        }
        FAILS(reallocarray(kept, SIZE_MAX / 2 + 2, 2), ENOMEM);
        CHECK(all_are(kept, 100, 7) && malloc_usable_size(kept) >= size);
        errno = EDOM, free(kept), CHECK(errno == EDOM);
    }
    FAILS(calloc(SIZE_MAX / 2 + 2, 2), ENOMEM);

    FAILS(aligned_alloc(0, 8), EINVAL), FAILS(aligned_alloc(24, 48), EINVAL);
    FAILS(memalign(SIZE_MAX / 2 + 2, 8), EINVAL), FAILS(memalign(SIZE_MAX / 2 + 1, 8), ENOMEM);
    for (size_t align = 0; align < 40; align++)
        CHECK(posix_memalign(&none, align, 8) == (align == 8 || align == 16 || align == 32 ? 0 : EINVAL));
    CHECK((uintptr_t)memalign(48, 1) % 64 == 0 && memalign(0, 1));
    size_t page = sysconf(_SC_PAGESIZE);
    CHECK((uintptr_t)valloc(1) % page == 0 && malloc_usable_size(pvalloc(page + 1)) >= 2 * page);
    for (size_t align = 1; align <= 64 * MIB; align *= 2)
        for (size_t size = 0; size < 200000; size = size * 9 + 1) {
            char *block = aligned_alloc(align, size);
            CHECK(block && (uintptr_t)block % align == 0 && (uintptr_t)block % 16 == 0);
            block = realloc(memset(block, 3, size), size + 5000);
            CHECK(all_are(block, size, 3));
            free(block);
        }
}

/* Threads swap blocks through shared slots. Each block is filled with one byte, to its usable size. */
static void *_Atomic slots[512];

static void *churn(void *start) {
    uint64_t seed = (uintptr_t)start;
    for (int turn = 0; turn < 8000; turn++) {
        size_t size = 1 + below(&seed, (size_t)2 << below(&seed, turn % 50 ? 11 : 20));
        unsigned char *block = __atomic_exchange_n(&slots[below(&seed, 512)], NULL, __ATOMIC_ACQ_REL);
        size_t old = malloc_usable_size(block);
        unsigned char byte = block ? *block : 0;
        CHECK(all_are(block, old, byte));
        errno = EDOM;
        if (below(&seed, 3) == 0) {
            block = realloc(block, size);
            CHECK(all_are(block, old < size ? old : size, byte));
        } else if (free(block), below(&seed, 2)) {
            CHECK(all_are(block = calloc(size, 1), size, 0));
        } else {
            block = malloc(size);
        }
        CHECK(errno == EDOM && malloc_usable_size(block) >= size && (uintptr_t)block % 16 == 0);
        memset(block, turn, malloc_usable_size(block));
        free(__atomic_exchange_n(&slots[below(&seed, 512)], block, __ATOMIC_ACQ_REL));
    }
    return NULL;
}

static void model(void) {
    pthread_t threads[4];
    for (uintptr_t at = 0; at < 4; at++) pthread_create(&threads[at], NULL, churn, (void *)(at + 1));
    for (int at = 0; at < 4; at++) pthread_join(threads[at], NULL);
}

/* Two blocks that are in each other's way, up to where they get mappings of their own, and back. */
static void growth(void) {
    char *blocks[2] = {0};
    size_t copied = 0, size = 4096;
    for (; size < 40 * MIB; size += 4096)
        for (int at = 0; at < 2; at++) {
            char *grown = realloc(blocks[at], size);
            copied += grown != blocks[at] && size < 16 * MIB ? size : 0;
            (blocks[at] = grown)[size - 1] = (char)(size >> 12);
        }
    CHECK(copied < 400 * MIB);
    for (size -= 4096; size >= 4096; size = size / 8192 * 4096)
        for (int at = 0; at < 2; at++)
            CHECK((blocks[at] = realloc(blocks[at], size))[size - 1] == (char)(size >> 12));
    free(blocks[0]), free(blocks[1]);
    CHECK(malloc_trim(0) == 1 && kib_of("RssAnon:") < 16 << 10);
}

/* Run under `ulimit -v`. Memory runs out for small blocks and for large ones, and comes back. */
static void limited(void) {
    static void *blocks[1 << 16];
    for (size_t size = 30000; size < MIB; size *= 10)
        for (int round = 0; round < 2; round++) {
            size_t count = 0;
            while ((blocks[count] = malloc(size))) CHECK(++count < 1 << 16);
            CHECK(errno == ENOMEM && count * size > 50 * MIB);
            while (count) CHECK(malloc_usable_size(blocks[--count]) >= size), free(blocks[count]);
        }
}

static void misuse(const char *kind) {
    char on_stack[64] __attribute__((aligned(16))), *small = malloc(100), *other = malloc(100), *large = malloc(MIB);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (!strcmp(kind, "twice")) free(small), free(small);
    if (!strcmp(kind, "twice-apart")) free(small), free(other), free(small);
    if (!strcmp(kind, "twice-large")) free(large), free(large);
    if (!strcmp(kind, "realloc-freed")) free(small), small = realloc(small, 101);
    if (!strcmp(kind, "inside")) free(small + 16);
    if (!strcmp(kind, "inside-large")) free(large + 4096);
    if (!strcmp(kind, "stack")) free(on_stack);
    if (!strcmp(kind, "unmapped")) free((void *)4096);
}

int main(int count, char **words) {
    CHECK(count == 2 && is_on_keel());
    if (!strcmp(words[1], "edges")) edges();
    else if (!strcmp(words[1], "model")) model();
    else if (!strcmp(words[1], "growth")) growth();
    else if (!strcmp(words[1], "limited")) limited();
    else misuse(words[1]);
    puts("ok");
}
