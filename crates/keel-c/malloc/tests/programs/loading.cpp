// A plugin whose constructor waits for a worker, while `dlopen` holds the loader's lock.
#include "check.h"

#include <new>

static void *work(void *) {
    try {
        throw 1;
    } catch (int) {
    }
    delete new (std::nothrow) char;
    delete[] new (std::nothrow) char[2];
    operator delete(operator new(1, std::align_val_t(64), std::nothrow), std::align_val_t(64));
    operator delete[](operator new[](1, std::align_val_t(64), std::nothrow), std::align_val_t(64));
    return nullptr;
}

__attribute__((constructor)) static void load() {
    pthread_t worker;
    alarm(20);
    CHECK(pthread_create(&worker, nullptr, work, nullptr) == 0 && pthread_join(worker, nullptr) == 0);
}

extern "C" int run() { return puts("ok"), 0; }
