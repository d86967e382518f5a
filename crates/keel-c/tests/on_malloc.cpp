// libkeel and libkeel_malloc in one process. The argument says whether counting is asked for `early`, or
// after another thread has allocated.

#include <keel.hpp>

#include <thread>

#include "check.h"

namespace {

void tags_cover_malloc_and_new() {
    void *older = std::malloc(100);
    CHECK(keel::count_malloc() && keel::count_malloc());
    const keel::tag physics("physics");
    void *blocks[4];
    {
        const keel::tag_scope inside(physics);
        blocks[0] = std::malloc(10);
        blocks[1] = std::calloc(20, 10);
        blocks[2] = std::realloc(std::malloc(1), 3000);
        blocks[3] = ::operator new(40000);
        std::free(older);
    }
    CHECK(physics.usage().live == 43210);
    std::thread([&] { std::free(blocks[0]); }).join();
    ::operator delete(blocks[3]);
    CHECK(physics.usage().live == 3200);

    physics.fail_above(4000);
    {
        const keel::tag_scope inside(physics);
        CHECK(std::malloc(801) == nullptr);
    }
    int warnings = 0;
    keel::end_frame([&](keel::tag tag, const char *) { warnings += tag == physics; });
    CHECK(warnings == 1 && physics.last_frame().live == 3200);
    std::free(blocks[1]);
    std::free(blocks[2]);
    CHECK(physics.usage().live == 0);
}

void counting_cannot_begin_late() {
    std::thread([] { std::free(std::malloc(1)); }).join();
    FAILS(keel_count_malloc(), KEEL_ERROR_ORDER, "second thread");
    const keel::tag physics("physics");
    const keel::tag_scope inside(physics);
    std::free(std::malloc(10));
    CHECK(physics.usage().peak == 0);
}

} // namespace

int main(int count, char **arguments) {
    CHECK(count == 2);
    std::strcmp(arguments[1], "early") == 0 ? tags_cover_malloc_and_new() : counting_cannot_begin_late();
}
