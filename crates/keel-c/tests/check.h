// What the tests in C and in C++ share.

#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <keel.h>

static inline void check_at(bool holds, const char *what, const char *file, int line) {
    if (holds) return;
    fprintf(stderr, "%s:%d: %s\nthe last error: %s\n", file, line, what, keel_last_message());
    exit(1);
}

static inline bool last_error_is(keel_status status, const char *words) {
    return keel_last_status() == status && strstr(keel_last_message(), words);
}

// Leaves an error that no test expects, so that an earlier one cannot pass for the next.
static inline void spoil_last_error(void) {
    keel_ring ring;
    keel_ring_create("spoiled", 99, 0, &ring);
}

#define CHECK(condition) check_at((condition), #condition, __FILE__, __LINE__)
#define OK(call) CHECK((call) == KEEL_OK)

// The call gives this status, or a null pointer, and leaves a message that has these words.
#define FAILS(call, status, words)                                                                 \
    (spoil_last_error(), CHECK((call) == (status) && last_error_is(status, words)))
#define GIVES_NULL(call, status, words)                                                            \
    (spoil_last_error(), CHECK(!(call) && last_error_is(status, words)))
