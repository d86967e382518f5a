/* `malloc` at the ends of a process and of its threads, across `fork`, and under the loader. */
#include "check.h"

extern pthread_key_t early_keys[40];
extern char *early_block;
static pthread_key_t late_key;
static _Atomic int is_done;

/* It sets its key again, and so runs in every round of destructors. */
static void at_thread_exit(void *block) {
    free(block);
    static __thread int rounds;
    if (++rounds < 4) pthread_setspecific(late_key, malloc(200));
}

static void *passing(void *block) {
    pthread_setspecific(early_keys[39], block);
    pthread_setspecific(late_key, malloc(200));
    /* glibc frees this text after the last destructor. */
    return strerror(12345);
}

/* However long the forks take, its calls fit in a recorder's buffer. */
static void *busy(void *unused) {
    for (uint64_t seed = 1, turn = 0; !is_done && turn < 400000; turn++) free(malloc(1 << below(&seed, 18)));
    return unused;
}

/* One holds a stream while it allocates, and the other the list of streams while it waits for that. */
static void *reading(void *unused) {
    static char text[100000];
    FILE *stream = fmemopen(memset(text, 'x', sizeof text), sizeof text, "r");
    for (char *line; !is_done; free(line), rewind(stream)) line = NULL, getline(&line, &(size_t){0}, stream);
    return fclose(stream), unused;
}

static void *flushing(void *unused) {
    while (!is_done) fflush(NULL);
    return unused;
}

static void *with_cancel_pending(void *count) {
    pthread_cancel(pthread_self());
    for (; *(int *)count < 2000; ++*(int *)count) free(malloc(100000));
    pthread_testcancel();
    return NULL;
}

static void around_fork(void) { free(malloc(100000)); }

static void pass_threads(int count) {
    for (pthread_t thread; count--; pthread_join(thread, NULL))
        CHECK(pthread_create(&thread, NULL, passing, malloc(5000)) == 0);
}

int main(int count, char **plugins) {
    CHECK(is_on_keel() && !strcmp(early_block, "early"));
    alarm(300);
    pthread_key_create(&late_key, at_thread_exit);
    pass_threads(100);
    long before = kib_of("RssAnon:");
    pass_threads(1000);
    CHECK(kib_of("RssAnon:") < before + 2500);

    pthread_t threads[4];
    int calls = 0, status;
    pthread_atfork(around_fork, around_fork, around_fork);
    void *(*works[])(void *) = {busy, reading, flushing, with_cancel_pending};
    for (int at = 0; at < 4; at++) pthread_create(&threads[at], NULL, works[at], &calls);
    for (int turn = 0; turn < 20; turn++) {
        if (fork() == 0) {
            alarm(60);
            for (int bits = 0; bits < 20; bits++) free(malloc(1 << bits));
            _exit(0);
        }
        CHECK(wait(&status) > 0 && status == 0);
    }
    is_done = 1;
    for (int at = 0; at < 4; at++) pthread_join(threads[at], NULL);
    CHECK(calls == 2000);

    /* So many libraries with thread locals make the loader resize its table of them. */
    void *libraries[count];
    for (int round = 0; round < 2; round++) {
        for (int at = 1; at < count; at++) CHECK(libraries[at] = dlopen(plugins[at], RTLD_NOW));
        for (int at = 1; at < count; at++) CHECK(((int (*)(void))dlsym(libraries[at], "count"))() == 1);
        for (int at = 1; at < count; at++) dlclose(libraries[at]);
    }
}
