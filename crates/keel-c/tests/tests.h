// What the tests in C share. Each file has the tests of one part.

#pragma once

#include "check.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

void test_stacks(void);
void test_rings(void);
void test_pools(void);
void test_heaps(void);
void test_ranges(void);
void test_tags(void);
void test_pages(void);
void test_threads(void);

// The models draw from this, with a fixed seed, so that a failure repeats.
size_t random_below(size_t bound);

static inline bool is_aligned(const void *block, size_t align) {
    return block != NULL && (uintptr_t)block % align == 0;
}

static inline bool is_filled(const void *block, size_t size, int byte) {
    const unsigned char *bytes = block;
    return size == 0 || (bytes[0] == (unsigned char)byte && memcmp(bytes, bytes + 1, size - 1) == 0);
}

// Sizes that no allocator can serve, on both sides of where a size overflows.
static const size_t HUGE_SIZES[] = {SIZE_MAX,         SIZE_MAX - 6, SIZE_MAX - 7,     SIZE_MAX - 64,
                                    SIZE_MAX / 2 + 1, SIZE_MAX / 2, SIZE_MAX / 2 - 64};
static const size_t BAD_ALIGNMENTS[] = {0, 3, 12, 24, SIZE_MAX};

#define COUNT(array) (sizeof(array) / sizeof *(array))
