/* A library whose constructor runs before that of Keel's, and makes the process's first `malloc` from
   inside `atexit`. Keel's key then comes after forty others, so that setting it allocates. It also replaces
   a function that the heap calls with one that allocates. */
#include "check.h"
#include <sys/syscall.h>

pthread_key_t early_keys[40];
char *early_block;

static void at_exit(void) { free(malloc(100)); }

int madvise(void *start, size_t len, int advice) {
    char *block = realloc(calloc(1, 10), 20);
    CHECK(all_are(block, 10, 0));
    free(block);
    return syscall(SYS_madvise, start, len, advice);
}

__attribute__((constructor)) static void before_main(void) {
    for (int at = 0; at < 40; at++) pthread_key_create(&early_keys[at], free);
    for (int at = 0; at < 40; at++) atexit(at_exit);
    early_block = strdup("early");
}

__attribute__((destructor)) static void after_exit(void) {
    free(early_block);
    puts(strcpy(malloc(100000), "ok"));
}
