// Leaks a block, and then ends in the way that its argument names.
#include "check.h"

#include <signal.h>

__attribute__((noinline)) void load_level(void) { memset(malloc(9000001), 1, 1); }

static void clean_up(int number) {
    signal(number, SIG_DFL);
    raise(number);
}

static void *outlive_main(void *unused) {
    usleep(150000);
    load_level();
    return puts("ok"), unused;
}

int main(int count, char **arguments) {
    const char *way = arguments[1];
    struct sigaction action;
    pthread_t thread;
    int status;
    alarm(60);

    // SDL and Python look, before they handle a signal.
    CHECK(sigaction(SIGTERM, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
    CHECK(signal(SIGINT, SIG_DFL) != SIG_ERR && signal(SIGINT, SIG_DFL) == SIG_DFL);
    // No child ends its parent's files.
    if (fork() == 0) raise(SIGTERM), abort();
    CHECK(wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
    if (vfork() == 0) _exit(4);
    CHECK(wait(&status) > 0 && WEXITSTATUS(status) == 4);

    if (!strcmp(way, "pthread_exit")) {
        CHECK(pthread_create(&thread, NULL, outlive_main, NULL) == 0);
        pthread_exit(NULL);
    }
    load_level();
    if (!strcmp(way, "_exit")) _exit(3);
    if (!strcmp(way, "_Exit")) _Exit(3);
    if (!strcmp(way, "quick_exit")) quick_exit(3);
    if (!strcmp(way, "handled")) signal(SIGINT, clean_up), raise(SIGINT);
    if (!strcmp(way, "default")) raise(SIGTERM);
    for (;;) pause();
}
