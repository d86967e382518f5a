// Every form of `new` and `delete`. With REPLACED, the program has its own plain ones.
#include "check.h"
#include <new>

static int own_blocks, handler_calls;

#ifdef REPLACED
void *operator new(size_t size) {
    char *block = size < SIZE_MAX / 4 ? (char *)malloc(size + 16) : nullptr;
    return block ? (own_blocks++, block + 16) : throw std::bad_alloc();
}

void operator delete(void *block) noexcept {
    if (block) own_blocks--, free((char *)block - 16);
}
#endif

template <class Work> static bool throws(Work work) {
    try {
        work();
    } catch (const std::bad_alloc &) {
        return true;
    }
    return false;
}

extern "C" int run() {
    const auto align = std::align_val_t(256);
    const auto &quietly = std::nothrow;
    auto aligned = [](void *block) { return CHECK(block && (uintptr_t)block % 256 == 0), block; };
    for (size_t size = 0; size < 1000000; size = size * 30 + 1) {
        operator delete(operator new(size));
        operator delete(operator new(size), size);
        operator delete(operator new(size, quietly), quietly);
        operator delete[](operator new[](size));
        operator delete[](operator new[](size), size);
        operator delete[](operator new[](size, quietly), quietly);
        operator delete(aligned(operator new(size, align)), align);
        operator delete(aligned(operator new(size, align)), size, align);
        operator delete(aligned(operator new(size, align, quietly)), align, quietly);
        operator delete[](aligned(operator new[](size, align)), align);
        operator delete[](aligned(operator new[](size, align)), size, align);
        operator delete[](aligned(operator new[](size, align, quietly)), align, quietly);
    }
    CHECK(own_blocks == 0);

    size_t absurd = SIZE_MAX / 2;
    CHECK(throws([&] { return operator new(absurd); }) && throws([&] { return operator new[](absurd); }));
    CHECK(throws([&] { return operator new(SIZE_MAX - own_blocks, align); }));
    CHECK(!operator new(absurd, quietly) && !operator new[](absurd, align, quietly));
    std::set_new_handler([] { ++handler_calls == 3 ? (void)std::set_new_handler(nullptr) : (void)0; });
    CHECK(throws([&] { return operator new[](absurd, align); }) && handler_calls == 3);
    return puts("ok"), 0;
}

int main() { return CHECK(is_on_keel()), run(); }
