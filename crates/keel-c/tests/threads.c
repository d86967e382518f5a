#define _POSIX_C_SOURCE 200809L

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests.h"

static keel_heap shared_heap;
static keel_handle shared_block;
static keel_tag main_threads_tag;

static void *churn(void *name) {
    CHECK(keel_last_status() == KEEL_OK);
    CHECK(keel_tag_leave(main_threads_tag) == KEEL_ERROR_STALE);
    for (int turn = 0; turn < 500; turn++) {
        keel_stack stack;
        OK(keel_stack_create(name, 64, &stack));
        CHECK(keel_stack_alloc(stack, 64, 8) && !keel_stack_alloc(stack, 8, 8));
        CHECK(is_filled(keel_heap_read(shared_heap, shared_block, NULL), 100, 3));
        CHECK(last_error_is(KEEL_ERROR_FULL, name));
        OK(keel_stack_destroy(stack));
    }
    return NULL;
}

static void a_forked_child_makes_an_allocator(void) {
    int ending;
    const pid_t child = fork();
    if (child == 0) {
        keel_stack stack;
        // A lock that the fork left held would otherwise hang the test.
        alarm(60);
        _exit(keel_stack_create(NULL, 64, &stack) != KEEL_OK || !keel_stack_alloc(stack, 8, 8));
    }
    CHECK(waitpid(child, &ending, 0) == child && ending == 0);
}

void test_threads(void) {
    static char names[][8] = {"ants", "bees", "cats"};
    pthread_t threads[COUNT(names)];
    OK(keel_heap_create(NULL, 0, &shared_heap));
    OK(keel_heap_alloc(shared_heap, 100, 1, &shared_block));
    memset(keel_heap_get(shared_heap, shared_block, NULL), 3, 100);
    OK(keel_tag_named("main", &main_threads_tag));
    OK(keel_tag_enter(main_threads_tag));

    for (size_t i = 0; i < COUNT(names); i++) CHECK(!pthread_create(&threads[i], NULL, churn, names[i]));
    for (size_t i = 0; i < COUNT(names); i++) CHECK(!pthread_join(threads[i], NULL));
    // AddressSanitizer's own malloc may be locked in a child, so no other thread runs now.
    a_forked_child_makes_an_allocator();
    OK(keel_tag_leave(main_threads_tag));
    OK(keel_heap_destroy(shared_heap));
}
