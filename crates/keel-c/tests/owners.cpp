// The tests of keel.hpp. Those in C cover the library under it.

#include <keel.hpp>

#include <list>
#include <string>
#include <vector>

#include "check.h"

namespace {

template <class Error, class Work> bool throws(keel_status status, Work work) {
    try {
        work();
    } catch (const Error &error) {
        return error.status() == status && std::strcmp(error.what(), keel_last_message()) == 0;
    }
    return false;
}

struct point {
    int x, y;
};

struct alignas(256) wide {
    int value = 7;
};

struct fragile {
    explicit fragile(bool breaks) {
        if (breaks) throw 3;
    }
};

template <class Work> void fail_often(Work work) {
    int failures = 0;
    for (int turn = 0; turn < 36; turn++) {
        try {
            work();
        } catch (int) {
            failures++;
        }
    }
    CHECK(failures == 36);
}

void serves_containers(std::pmr::memory_resource &resource) {
    std::pmr::vector<wide> wides(&resource);
    std::pmr::list<int> numbers(&resource);
    for (int number = 0; number < 200; number++) {
        wides.push_back({number});
        numbers.push_back(number);
        CHECK(reinterpret_cast<std::uintptr_t>(wides.data()) % 256 == 0);
    }
    std::size_t index = 0;
    for (int number : numbers) CHECK(wides[index++].value == number);

    void *empty = resource.allocate(0, 1), *other = resource.allocate(0, 1);
    CHECK(empty != other);
    resource.deallocate(empty, 0, 1);
    resource.deallocate(other, 0, 1);
    CHECK(resource == resource && resource != *std::pmr::new_delete_resource());
}

void every_allocator_is_a_resource() {
    keel::stack stack;
    keel::double_stack both;
    keel::frame_ring ring;
    keel::heap heap;
    for (std::pmr::memory_resource *resource :
         std::initializer_list<std::pmr::memory_resource *>{&stack, &both.bottom, &both.top, &ring, &heap}) {
        serves_containers(*resource);
        volatile std::size_t huge = SIZE_MAX - 8;
        CHECK(throws<keel::out_of_memory>(KEEL_ERROR_OVERFLOW, [&] { (void)resource->allocate(huge); }));
    }
    CHECK(heap.stats().used == 0 && heap.stats().peak > 0);

    keel::block_pool nodes("nodes", 32, 8, 0, &heap);
    serves_containers(nodes);
    CHECK(nodes.stats().peak == 202 * 32 && nodes.stats().used == 0 && heap.stats().used == 0);
}

void a_resources_block_stays_where_it_is_in_a_heap() {
    keel::heap heap;
    const auto hole = heap.make_array<char>(4000);
    const std::pmr::string text(100, 'k', &heap);
    CHECK(heap.erase(hole) && heap.defragment({SIZE_MAX, 0, 0}).moves == 0 && text[99] == 'k');
}

void a_heap_refuses_a_pointer_that_is_not_a_live_block() {
    keel::heap heap;
    keel::stack other;
    void *const kept = heap.allocate(64, 1), *const large = heap.allocate(8 << 20, 4096);
    void *const top = heap.allocate(0, 1), *const high = heap.allocate(8192, 8);
    for (void *block : {large, top, high}) OK(keel_heap_free_pinned(heap.raw(), block));
    for (int trims = 0; trims < 2; trims++, heap.trim()) {
        for (void *block : {large, top, high}) {
            FAILS(keel_heap_free_pinned(heap.raw(), block), KEEL_ERROR_STALE, "freed");
        }
    }
    FAILS(keel_heap_free_pinned(heap.raw(), other.allocate(8)), KEEL_ERROR_FOREIGN, "another");
    FAILS(keel_heap_free_pinned(heap.raw(), nullptr), KEEL_ERROR_NULL, "null");

    // A copy of a live block's header does not make a block of what follows it.
    const auto copy = heap.make_array<char>(32);
    std::memcpy(heap.get(copy).data, static_cast<char *>(kept) - 16, 16);
    FAILS(keel_heap_free_pinned(heap.raw(), heap.get(copy).data + 16), KEEL_ERROR_STALE, "freed");
    OK(keel_heap_free_pinned(heap.raw(), kept));
}

void a_pinned_array_never_gains_or_loses_its_place() {
    keel::heap heap;
    for (const std::size_t count : {0, 4}) {
        const auto list = heap.make_array<int>(count);
        {
            const keel::pinned pin(heap, list);
            CHECK(throws<keel::misuse>(KEEL_ERROR_ARGUMENT, [&] { heap.resize(list, 4 - count); }));
            heap.resize(list, count / 2);
            CHECK(heap.get(list).data == pin.get());
        }
        heap.resize(list, 4 - count);
    }
}

void a_pool_that_is_only_walked_gives_back_a_spike() {
    struct debris {
        char bytes[4000];
    };
    keel::pool<debris> pool;
    std::vector<keel::key<debris>> keys(4000);
    for (auto &key : keys) key = pool.make();
    keys.pop_back();
    for (auto key : keys) CHECK(pool.erase(key));
    for (int frame = 0; pool.stats().committed > 4 << 20; frame++) {
        CHECK(frame < 100000);
        pool.for_each([](auto, debris &) {});
        keel::end_frame();
    }
}

void a_scope_frees_its_blocks_also_when_it_is_left_by_an_exception() {
    keel::stack stack("small", 1024);
    CHECK(stack.make<point>(1, 2)->y == 2);
    CHECK(throws<keel::out_of_memory>(KEEL_ERROR_FULL, [&] {
        const keel::scope outer(stack);
        CHECK(stack.make_array<wide>(2)[1].value == 7);
        (void)stack.mark();
        const keel::scope inner(stack);
        (void)stack.mark();
        stack.make_array<char>(1024);
    }));
    CHECK(stack.stats().used == 8);
    CHECK(throws<keel::out_of_memory>(KEEL_ERROR_OVERFLOW, [&] { stack.make_array<int>(SIZE_MAX / 4 + 2); }));
    CHECK(throws<keel::misuse>(KEEL_ERROR_ALIGNMENT, [&] { (void)stack.allocate(8, 24); }));

    {
        keel_marker outer;
        OK(keel_stack_mark_scope(stack.raw(), &outer));
        const keel::scope inner(stack);
        FAILS(keel_stack_rewind(stack.raw(), outer), KEEL_ERROR_ORDER, "newer");
    }
    const keel_marker older = stack.mark(), newer = stack.mark();
    CHECK(throws<keel::misuse>(KEEL_ERROR_ORDER, [&] { stack.rewind(older); }));
    stack.unmark(newer);
    {
        const keel::scope cut_short(stack);
        stack.reset();
        stack.make<int>(1);
    }
    CHECK(stack.stats().used == 8);
}

void an_owner_destroys_its_allocator() {
    keel::double_stack one, other;
    FAILS(keel_double_stack_destroy({one.bottom.raw(), other.top.raw()}), KEEL_ERROR_FOREIGN, "ends");

    keel_stack top;
    keel_ring ring;
    keel_heap heap;
    keel_ranges ranges;
    top = keel::double_stack().top.raw();
    ring = keel::frame_ring().raw();
    heap = keel::heap().raw();
    ranges = keel::ranges(nullptr, 1, 1).raw();
    FAILS(keel_stack_reset(top), KEEL_ERROR_STALE, "destroyed");
    FAILS(keel_ring_destroy(ring), KEEL_ERROR_STALE, "destroyed");
    FAILS(keel_heap_destroy(heap), KEEL_ERROR_STALE, "destroyed");
    FAILS(keel_ranges_destroy(ranges), KEEL_ERROR_STALE, "destroyed");
    CHECK(throws<keel::misuse>(KEEL_ERROR_ARGUMENT, [] { keel::frame_ring(nullptr, 0); }));
}

// Erases its partner as it is destroyed, and the partner does the same.
struct twin {
    static inline int alive = 0;
    keel::pool<twin> &home;
    keel::key<twin> partner;

    explicit twin(keel::pool<twin> &pool) : home(pool) { alive++; }
    ~twin() {
        home.erase(partner);
        alive--;
    }
};

void a_pool_destroys_each_value_once() {
    {
        keel::pool<twin> pool;
        keel::key<twin> keys[4];
        for (auto &key : keys) key = pool.make(pool);
        for (int i = 0; i < 4; i++) pool.get(keys[i])->partner = keys[i ^ 1];
        CHECK(pool.erase(keys[0]) && !pool.erase(keys[1]) && !pool.get(keys[0]) && twin::alive == 2);

        int visited = 0;
        pool.for_each([&](keel::key<twin> key, twin &value) { visited += pool.get(key) == &value; });
        CHECK(visited == 2 && keys[2] != keys[3] && !keel::key<twin>());
    }
    CHECK(twin::alive == 0);

    keel::pool<fragile> one(nullptr, 1);
    fail_often([&] { one.make(true); });
    keel::owned only(one, one.make(false));
    CHECK(throws<keel::out_of_memory>(KEEL_ERROR_FULL, [&] { one.make(false); }));
    auto moved = std::move(only);
    CHECK(!only.get() && moved.get());
    moved = {};
    CHECK(one.stats().used == 0);
}

void typed_handles_follow_their_values() {
    keel::heap heap;
    fail_often([&] { heap.make<fragile>(true); });
    CHECK(heap.stats().used == 0);

    const auto hole = heap.make_array<char>(4096);
    const auto place = heap.make<point>(3, 4);
    const auto wides = heap.make_array<wide>(2);
    CHECK(heap.erase(hole) && !heap.erase(hole) && !heap.get(hole) && heap.get(hole).size == 0);
    {
        const keel::pinned pin(heap, place);
        heap.defragment({SIZE_MAX, 0, 0});
        CHECK(heap.get(place) == pin.get() && pin->x == 3);
    }
    const point *cached = heap.read(place);
    const point *const was = cached;
    heap.defragment({SIZE_MAX, 0, 0}, [&](const keel_heap_move &moved) {
        if (keel::handle<point>{moved.handle} == place) cached = static_cast<point *>(moved.to);
    });
    CHECK(cached != was && cached == heap.read(place) && cached->y == 4);

    heap.resize(wides, 3);
    const keel::view<const wide> seen = heap.read(wides);
    CHECK(seen.size == 3 && seen[1].value == 7 && seen[2].value == 0);
    CHECK(throws<keel::misuse>(KEEL_ERROR_STALE, [&] { const keel::pinned pin(heap, hole); }));
    CHECK(keel::owned(heap, wides).get().size == 3);
    CHECK(!heap.get(wides));
}

void ranges_call_closures() {
    keel::ranges ranges("buffer", 100, 10);
    const keel_range first = ranges.allocate(10), second = ranges.allocate(10);
    CHECK(ranges.erase(first) && !ranges.erase(first));
    CHECK(throws<keel::misuse>(KEEL_ERROR_STALE, [&] { ranges.get(first); }));
    CHECK(throws<keel::out_of_memory>(KEEL_ERROR_FRAGMENTED, [&] { (void)ranges.allocate(90); }));

    keel_range_move pending{};
    ranges.begin_moves({SIZE_MAX, 0, 0}, [&](const keel_range_move &move) { pending = move; });
    ranges.cancel(pending);
    CHECK(throws<keel::misuse>(KEEL_ERROR_STALE, [&] { ranges.confirm(pending); }));
    ranges.make_room(90, 1, [&](const keel_range_move &move) { pending = move; });
    CHECK(ranges.get(second).offset == pending.to && pending.to != 10);
}

void a_tags_scope_ends_with_its_block() {
    const keel::tag physics("physics"), outside = keel::tag::current();
    std::unique_ptr<keel::stack> stack;
    {
        const keel::tag_scope inside(physics);
        CHECK(keel::tag::current() == physics);
        stack = std::make_unique<keel::stack>();
    }
    physics.warn_above(1000);
    stack->make_array<char>(2000);
    int warnings = 0;
    keel::end_frame([&](keel::tag tag, const char *) { warnings += tag == physics; });
    keel::idle(std::chrono::milliseconds(-1));
    keel::idle(std::chrono::hours::max());
    CHECK(warnings == 1 && physics.usage().live >= 2000 && keel::tag::current() == outside);
}

} // namespace

int main() {
    every_allocator_is_a_resource();
    a_resources_block_stays_where_it_is_in_a_heap();
    a_heap_refuses_a_pointer_that_is_not_a_live_block();
    a_pinned_array_never_gains_or_loses_its_place();
    a_pool_that_is_only_walked_gives_back_a_spike();
    a_scope_frees_its_blocks_also_when_it_is_left_by_an_exception();
    an_owner_destroys_its_allocator();
    a_pool_destroys_each_value_once();
    typed_handles_follow_their_values();
    ranges_call_closures();
    a_tags_scope_ends_with_its_block();
}
