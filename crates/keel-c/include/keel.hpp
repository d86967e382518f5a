// Keel's allocators and tags, for C++17 and later. The manual is docs/c.md, and keel.h says what each
// call costs and which thread may make it.
//
// Each allocator owns its memory, and is a std::pmr::memory_resource. Like the standard's resources it
// cannot be copied or moved, since containers point at it. A call that fails throws keel::out_of_memory
// or keel::misuse, or without exceptions prints the message and aborts. A destructor or a `deallocate`
// that is refused changes nothing, and prints the message.
//
// SPDX-License-Identifier: MIT OR Apache-2.0

#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <memory>
#include <memory_resource>
#include <new>
#include <type_traits>
#include <utility>

#include "keel.h"

namespace keel {

// What both of Keel's exceptions hold. It needs no heap.
class error {
public:
    keel_status status() const noexcept { return status_; }
    const char *message() const noexcept { return message_; }

protected:
    // Copies the thread's last error.
    error() noexcept { std::snprintf(message_, sizeof message_, "%s", keel_last_message()); }

private:
    keel_status status_ = keel_last_status();
    char message_[512];
};

// A request that the allocator has no room for, or whose size overflows.
class out_of_memory : public std::bad_alloc, public error {
public:
    const char *what() const noexcept override { return message(); }
};

// Any other call that was refused, such as one with a stale handle.
class misuse : public std::exception, public error {
public:
    const char *what() const noexcept override { return message(); }
};

namespace detail {

inline void print_last_error() noexcept { std::fprintf(stderr, "keel: %s\n", keel_last_message()); }

[[noreturn]] inline void fail() {
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
    const keel_status status = keel_last_status();
    if (status >= KEEL_ERROR_FULL && status <= KEEL_ERROR_OVERFLOW) throw out_of_memory();
    throw misuse();
#else
    print_last_error();
    std::abort();
#endif
}

inline void check(keel_status status) {
    if (status != KEEL_OK) fail();
}

template <class T> T *check(T *block) {
    if (block == nullptr) fail();
    return block;
}

// For the calls that may not throw.
inline void warn(keel_status status) noexcept {
    if (status != KEEL_OK) print_last_error();
}

// Calls a function of keel.h that writes its result through its last argument.
template <class Result, class Function, class... Args>
Result result(Function function, Args... args) {
    Result value;
    check(function(args..., &value));
    return value;
}

// An aggregate has no constructor before C++20, so it is built with braces.
template <class T, class... Args> T *construct(void *block, Args &&...args) {
    if constexpr (std::is_constructible_v<T, Args...>) {
        return ::new (block) T(std::forward<Args>(args)...);
    } else {
        return ::new (block) T{std::forward<Args>(args)...};
    }
}

// Undoes an allocation if a constructor throws.
template <class Undo> struct unless_done {
    Undo undo;
    bool done = false;

    explicit unless_done(Undo work) : undo(std::move(work)) {}
    unless_done(const unless_done &) = delete;
    ~unless_done() {
        if (!done) undo();
    }
};

// Passes a callback through keel.h. An exception that leaves it ends the program, since Keel is in
// the middle of a step.
template <class Function, class... Args> void call(void *function, Args... args) noexcept {
    (*static_cast<Function *>(function))(args...);
}

template <class Function, class Move> void call_with_move(void *function, const Move *move) noexcept {
    (*static_cast<Function *>(function))(*move);
}

class immovable {
protected:
    immovable() = default;
    ~immovable() = default;

public:
    immovable(const immovable &) = delete;
    immovable &operator=(const immovable &) = delete;
};

class resource : public std::pmr::memory_resource, immovable {
    bool do_is_equal(const std::pmr::memory_resource &other) const noexcept final {
        return this == &other;
    }
};

// What stacks and rings share. Their blocks are freed together, so `deallocate` does nothing.
template <class Raw, void *(*Alloc)(Raw, std::size_t, std::size_t)> class arena : public resource {
public:
    // Null if it is refused. `keel_last_message` says why.
    [[nodiscard]] void *try_allocate(std::size_t size,
                                     std::size_t align = alignof(std::max_align_t)) noexcept {
        return Alloc(raw_, size, align);
    }

    // As the resource's, with no virtual call.
    [[nodiscard]] void *allocate(std::size_t size, std::size_t align = alignof(std::max_align_t)) {
        return check(try_allocate(size, align));
    }

    template <class T, class... Args> T *make(Args &&...args) {
        static_assert(std::is_trivially_destructible_v<T>, "an arena runs no destructor");
        return construct<T>(allocate(sizeof(T), alignof(T)), std::forward<Args>(args)...);
    }

    // The elements are value-initialised, so numbers are 0.
    template <class T> T *make_array(std::size_t count) {
        static_assert(std::is_trivially_destructible_v<T>, "an arena runs no destructor");
        T *first = static_cast<T *>(allocate(keel_array_size(count, sizeof(T)), alignof(T)));
        std::uninitialized_value_construct_n(first, count);
        return first;
    }

    // For the functions of keel.h.
    Raw raw() const noexcept { return raw_; }

protected:
    explicit arena(Raw handle) noexcept : raw_(handle) {}

private:
    void *do_allocate(std::size_t size, std::size_t align) final { return allocate(size, align); }
    void do_deallocate(void *, std::size_t, std::size_t) final {}

    Raw raw_;
};

// keel.h's are static, and a template's argument must be the same function in every file.
inline void *stack_alloc(keel_stack from, std::size_t size, std::size_t align) {
    return keel_stack_alloc(from, size, align);
}

inline void *ring_alloc(keel_ring from, std::size_t size, std::size_t align) {
    return keel_ring_alloc(from, size, align);
}

// A handle of keel.h that knows what it names. A new one is null.
template <class Raw, class T> struct typed {
    Raw raw{};

    // Whether it is not null. It may still be stale.
    explicit operator bool() const noexcept { return raw.owner != 0; }

    friend bool operator==(typed a, typed b) noexcept {
        return a.raw.owner == b.raw.owner && a.raw.index == b.raw.index &&
               a.raw.generation == b.raw.generation;
    }
    friend bool operator!=(typed a, typed b) noexcept { return !(a == b); }
};

} // namespace detail

// Name a T in a pool, and a T or T[] in a heap. They own nothing, and are dead for ever after a free.
template <class T> using key = detail::typed<keel_key, T>;
template <class T> using handle = detail::typed<keel_handle, T>;

// Stacks and rings ---------------------------------------------------------------------------------

// A `stack`, or one end of a `double_stack`.
class stack_end : public detail::arena<keel_stack, detail::stack_alloc> {
public:
    // Frees every block. Containers on it must be gone, or never be used again.
    void reset() { detail::check(keel_stack_reset(raw())); }

    [[nodiscard]] keel_marker mark() { return detail::result<keel_marker>(keel_stack_mark, raw()); }
    void rewind(keel_marker marker) { detail::check(keel_stack_rewind(raw(), marker)); }
    void unmark(keel_marker marker) { detail::check(keel_stack_unmark(raw(), marker)); }

    keel_stats stats() const { return detail::result<keel_stats>(keel_stack_stats, raw()); }
    void prefault(std::size_t bytes) { detail::check(keel_stack_prefault(raw(), bytes)); }
    std::size_t trim(std::size_t max_bytes = SIZE_MAX) {
        return detail::result<std::size_t>(keel_stack_trim, raw(), max_bytes);
    }

protected:
    explicit stack_end(keel_stack handle) noexcept : arena(handle) {}
    friend class double_stack;
};

// Bump allocation for blocks that are freed together. With no capacity it grows up to 1 GiB.
class stack final : public stack_end {
public:
    explicit stack(const char *name = nullptr, std::size_t capacity = 0)
        : stack_end(detail::result<keel_stack>(keel_stack_create, name, capacity)) {}
    ~stack() override { detail::warn(keel_stack_destroy(raw())); }
};

// Two stacks in one range of memory, which fail only when they meet.
class double_stack final {
public:
    explicit double_stack(const char *name = nullptr, std::size_t capacity = 0)
        : double_stack(detail::result<keel_double_stack>(keel_double_stack_create, name, capacity)) {}
    ~double_stack() { detail::warn(keel_double_stack_destroy({bottom.raw(), top.raw()})); }

    stack_end bottom, top;

private:
    explicit double_stack(keel_double_stack ends) noexcept : bottom(ends.bottom), top(ends.top) {}
};

// Frees what is allocated on a stack while it lives. Declare it before the containers that use it.
class scope final : detail::immovable {
public:
    [[nodiscard]] explicit scope(stack_end &on)
        : marker_(detail::result<keel_marker>(keel_stack_mark_scope, on.raw())) {}
    ~scope() {
        // A reset within the scope has freed its blocks already.
        const keel_status status = keel_stack_rewind(marker_.stack, marker_);
        if (status != KEEL_ERROR_STALE) detail::warn(status);
    }

private:
    keel_marker marker_;
};

// Memory that lasts until the `frames`th flip. With no capacity the frames share 1 GiB.
class frame_ring final : public detail::arena<keel_ring, detail::ring_alloc> {
public:
    explicit frame_ring(const char *name = nullptr, std::size_t frames = 2, std::size_t capacity = 0)
        : arena(detail::result<keel_ring>(keel_ring_create, name, frames, capacity)) {}
    ~frame_ring() override { detail::warn(keel_ring_destroy(raw())); }

    void flip() { detail::check(keel_ring_flip(raw())); }

    keel_stats stats() const { return detail::result<keel_stats>(keel_ring_stats, raw()); }
    void prefault(std::size_t bytes) { detail::check(keel_ring_prefault(raw(), bytes)); }
    std::size_t trim(std::size_t max_bytes = SIZE_MAX) {
        return detail::result<std::size_t>(keel_ring_trim, raw(), max_bytes);
    }
};

// Pools --------------------------------------------------------------------------------------------

// Equal blocks, as for the nodes of a list or a map. A request that does not fit one goes to `upstream`.
class block_pool final : public detail::resource {
public:
    block_pool(const char *name, std::size_t size, std::size_t align = alignof(std::max_align_t),
               std::size_t capacity = 0,
               std::pmr::memory_resource *upstream = std::pmr::get_default_resource())
        : raw_(detail::result<keel_pool>(keel_pool_create, name, size, align, capacity)),
          size_(size), align_(align), upstream_(upstream) {}
    ~block_pool() override { detail::warn(keel_pool_destroy(raw_)); }

    keel_stats stats() const { return detail::result<keel_stats>(keel_pool_stats, raw_); }
    void prefault(std::size_t bytes) { detail::check(keel_pool_prefault(raw_, bytes)); }
    std::size_t trim(std::size_t max_bytes = SIZE_MAX) {
        return detail::result<std::size_t>(keel_pool_trim, raw_, max_bytes);
    }
    keel_pool raw() const noexcept { return raw_; }

private:
    bool fits(std::size_t size, std::size_t align) const { return size <= size_ && align <= align_; }

    void *do_allocate(std::size_t size, std::size_t align) override {
        if (!fits(size, align)) return upstream_->allocate(size, align);
        return detail::check(keel_pool_alloc(raw_));
    }

    void do_deallocate(void *block, std::size_t size, std::size_t align) override {
        if (!fits(size, align)) return upstream_->deallocate(block, size, align);
        detail::warn(keel_pool_free(raw_, block));
    }

    keel_pool raw_;
    std::size_t size_, align_;
    std::pmr::memory_resource *upstream_;
};

// Values of one type that never move, behind keys. It destroys those that are left in it.
template <class T> class pool final {
public:
    explicit pool(const char *name = nullptr, std::size_t capacity = 0)
        : blocks_(name, sizeof(slot), alignof(slot), capacity) {}
    ~pool() {
        if constexpr (!std::is_trivially_destructible_v<T>) clear();
    }

    template <class... Args> key<T> make(Args &&...args) {
        slot *place = ::new (detail::check(keel_pool_alloc(raw()))) slot;
        detail::unless_done guard([&] { keel_pool_free(raw(), place); });
        detail::construct<T>(place->bytes, std::forward<Args>(args)...);
        place->is_built = guard.done = true;
        return {detail::result<keel_key>(keel_pool_key, raw(), place)};
    }

    // Null if the key is null, stale or another pool's.
    T *get(key<T> name) noexcept { return value_in(keel_pool_get(raw(), name.raw)); }
    const T *get(key<T> name) const noexcept { return value_in(keel_pool_get(raw(), name.raw)); }

    // Destroys the value. False, and nothing changes, if `get` gives null.
    bool erase(key<T> name) noexcept { return destroy(keel_pool_get(raw(), name.raw)); }

    // Calls `visit(key, value)` for each value, in time that grows with the most that there have
    // been. It may make and erase values. It counts as a change, since it also gives back free pages.
    template <class Visit> void for_each(Visit visit) {
        detail::check(keel_pool_upkeep(raw()));
        for (void *block = next(nullptr); block != nullptr; block = next(block)) {
            if (T *value = value_in(block)) {
                visit(key<T>{detail::result<keel_key>(keel_pool_key, raw(), block)}, *value);
            }
        }
    }

    // Destroys every value, in the time of `for_each`.
    void clear() noexcept {
        // A destructor may make a value below the place that the walk has reached.
        for (bool found = true; found;) {
            found = false;
            for (void *block = next(nullptr); block != nullptr; block = next(block)) {
                found |= destroy(block);
            }
        }
    }

    keel_stats stats() const { return blocks_.stats(); }
    void prefault(std::size_t bytes) { blocks_.prefault(bytes); }
    std::size_t trim(std::size_t max_bytes = SIZE_MAX) { return blocks_.trim(max_bytes); }

private:
    // A constructor or a destructor may use the pool, and must not find its own value there.
    struct slot {
        alignas(T) unsigned char bytes[sizeof(T)];
        bool is_built = false;
    };

    keel_pool raw() const noexcept { return blocks_.raw(); }
    void *next(void *after) const { return detail::result<void *>(keel_pool_next, raw(), after); }

    static T *value_in(void *block) noexcept {
        const bool is_built = block != nullptr && static_cast<slot *>(block)->is_built;
        return is_built ? std::launder(static_cast<T *>(block)) : nullptr;
    }

    bool destroy(void *block) noexcept {
        T *value = value_in(block);
        if (value == nullptr) return false;
        static_cast<slot *>(block)->is_built = false;
        value->~T();
        detail::warn(keel_pool_free(raw(), block));
        return true;
    }

    block_pool blocks_;
};

// The heap whose blocks move -----------------------------------------------------------------------

// The elements of an array in a heap, for as long as a pointer to them would last.
template <class T> struct view {
    T *data = nullptr;
    std::size_t size = 0;

    explicit operator bool() const noexcept { return data != nullptr; }
    T *begin() const noexcept { return data; }
    T *end() const noexcept { return data + size; }
    T &operator[](std::size_t index) const noexcept { return data[index]; }
};

// Blocks move as bytes, so it holds only types that are trivially copyable. What it gives out as a
// resource is pinned until it is deallocated, and so may hold anything.
class heap final : public detail::resource {
public:
    explicit heap(const char *name = nullptr, std::size_t capacity = 0)
        : raw_(detail::result<keel_heap>(keel_heap_create, name, capacity)) {}
    ~heap() override { detail::warn(keel_heap_destroy(raw_)); }

    template <class T, class... Args> handle<T> make(Args &&...args) {
        return {build<T>(1, [&](T *place) {
            detail::construct<T>(place, std::forward<Args>(args)...);
        })};
    }

    // The elements are value-initialised.
    template <class T> handle<T[]> make_array(std::size_t count) {
        return {build<T>(count, [&](T *first) {
            if constexpr (!std::is_arithmetic_v<T>) std::uninitialized_value_construct_n(first, count);
        })};
    }

    // A pointer, or for an array a `view`. It is null if the handle is null, stale or another heap's,
    // and lasts until the next `defragment` or `make_room`, or a `resize` of that array.
    template <class T> auto get(handle<T> name) noexcept { return find<T>(keel_heap_get, name); }

    // As `get`, for reading alone. Threads may do this at once.
    template <class T> auto read(handle<T> name) const noexcept {
        return find<const T>(keel_heap_read, name);
    }

    // False, and nothing changes, if `get` gives null.
    template <class T> bool erase(handle<T> name) noexcept {
        return keel_heap_free(raw_, name.raw) == KEEL_OK;
    }

    // The array may move. New elements are all zeroes.
    template <class T> void resize(handle<T[]> name, std::size_t count) {
        detail::check(keel_heap_resize(raw_, name.raw, keel_array_size(count, sizeof(T))));
    }

    keel_step defragment(keel_budget budget) {
        return detail::result<keel_step>(keel_heap_defragment, raw_, budget, nullptr, nullptr);
    }

    // Calls `on_move(const keel_heap_move &)` after each move.
    template <class OnMove> keel_step defragment(keel_budget budget, OnMove on_move) {
        return detail::result<keel_step>(keel_heap_defragment, raw_, budget,
                                         detail::call_with_move<OnMove, keel_heap_move>, &on_move);
    }

    void make_room(std::size_t size, std::size_t align = alignof(std::max_align_t)) {
        detail::check(keel_heap_make_room(raw_, size, align, nullptr, nullptr));
    }

    keel_stats stats() const { return detail::result<keel_stats>(keel_heap_stats, raw_); }
    keel_defrag_stats defrag_stats() const {
        return detail::result<keel_defrag_stats>(keel_heap_defrag_stats, raw_);
    }
    void prefault(std::size_t bytes) { detail::check(keel_heap_prefault(raw_, bytes)); }
    void prefault_blocks(std::size_t count) { detail::check(keel_heap_prefault_blocks(raw_, count)); }
    std::size_t trim(std::size_t max_bytes = SIZE_MAX) {
        return detail::result<std::size_t>(keel_heap_trim, raw_, max_bytes);
    }
    keel_heap raw() const noexcept { return raw_; }

private:
    template <class T, class Fill> keel_handle build(std::size_t count, Fill fill) {
        static_assert(std::is_trivially_copyable_v<T>, "a heap moves its blocks as bytes");
        const std::size_t size = keel_array_size(count, sizeof(T));
        const auto name = detail::result<keel_handle>(keel_heap_alloc, raw_, size, alignof(T));
        detail::unless_done guard([&] { keel_heap_free(raw_, name); });
        fill(static_cast<T *>(keel_heap_get(raw_, name, nullptr)));
        guard.done = true;
        return name;
    }

    template <class T, class Find, class Handle> auto find(Find look_up, Handle name) const noexcept {
        using element = std::remove_extent_t<T>;
        std::size_t size;
        element *first = static_cast<element *>(look_up(raw_, name.raw, &size));
        if constexpr (std::is_array_v<T>) {
            return view<element>{first, size / sizeof(element)};
        } else {
            return first;
        }
    }

    void *do_allocate(std::size_t size, std::size_t align) override {
        return detail::check(keel_heap_alloc_pinned(raw_, size, align));
    }

    void do_deallocate(void *block, std::size_t, std::size_t) override {
        detail::warn(keel_heap_free_pinned(raw_, block));
    }

    keel_heap raw_;
};

// Keeps a block of a heap where it is, so that a pointer to it lasts while this does.
template <class T> class pinned final : detail::immovable {
public:
    [[nodiscard]] pinned(heap &in, handle<T> name)
        : heap_(in.raw()), name_(name.raw),
          first_(static_cast<element *>(detail::check(keel_heap_pin(heap_, name_)))) {}
    // A block that was freed meanwhile has no pin left.
    ~pinned() { keel_heap_unpin(heap_, name_); }

    using element = std::remove_extent_t<T>;
    element *get() const noexcept { return first_; }
    element *operator->() const noexcept { return first_; }
    element &operator*() const noexcept { return *first_; }

private:
    keel_heap heap_;
    keel_handle name_;
    element *first_;
};

// Owns a value of a `pool` or a `heap`, and erases it, as a unique_ptr would. The allocator outlives it.
template <class Allocator, class Handle> class owned final {
public:
    owned() = default;
    owned(Allocator &in, Handle name) noexcept : allocator_(&in), name_(name) {}
    owned(owned &&other) noexcept : allocator_(other.allocator_), name_(other.release()) {}
    owned &operator=(owned other) noexcept {
        std::swap(allocator_, other.allocator_);
        std::swap(name_, other.name_);
        return *this;
    }
    ~owned() {
        if (name_) allocator_->erase(name_);
    }

    // What the allocator's `get` gives.
    auto get() const noexcept {
        return name_ ? allocator_->get(name_) : decltype(allocator_->get(name_)){};
    }
    auto operator->() const noexcept { return get(); }

    Handle name() const noexcept { return name_; }
    [[nodiscard]] Handle release() noexcept { return std::exchange(name_, Handle{}); }

private:
    Allocator *allocator_ = nullptr;
    Handle name_{};
};

// Ranges -------------------------------------------------------------------------------------------

// Offsets in a GPU buffer or a file. It has no memory to give, so it is no resource.
class ranges final : detail::immovable {
public:
    ranges(const char *name, std::uint64_t capacity, std::size_t max_ranges,
           std::uint64_t granularity = 0)
        : raw_(detail::result<keel_ranges>(keel_ranges_create, name, capacity, max_ranges,
                                           granularity)) {}
    ~ranges() { detail::warn(keel_ranges_destroy(raw_)); }

    [[nodiscard]] keel_range allocate(std::uint64_t size, std::uint64_t align = 1) {
        return detail::result<keel_range>(keel_ranges_alloc, raw_, size, align);
    }
    [[nodiscard]] keel_range allocate_optimal(std::uint64_t size, std::uint64_t align) {
        return detail::result<keel_range>(keel_ranges_alloc_optimal, raw_, size, align);
    }

    // False, and nothing changes, if the range is null, stale or another allocator's.
    bool erase(keel_range range) noexcept { return keel_ranges_free(raw_, range) == KEEL_OK; }

    keel_span get(keel_range range) const {
        return detail::result<keel_span>(keel_ranges_get, raw_, range);
    }
    keel_span get_for_write(keel_range range) {
        return detail::result<keel_span>(keel_ranges_get_for_write, raw_, range);
    }
    void set_pinned(keel_range range, bool is_pinned) {
        detail::check(keel_ranges_set_pinned(raw_, range, is_pinned));
    }

    void grow(std::uint64_t capacity) { detail::check(keel_ranges_grow(raw_, capacity)); }
    std::uint64_t shrink(std::uint64_t min_capacity) {
        return detail::result<std::uint64_t>(keel_ranges_shrink, raw_, min_capacity);
    }
    void set_frames_in_flight(std::uint32_t frames) {
        detail::check(keel_ranges_set_frames_in_flight(raw_, frames));
    }
    void next_frame() { detail::check(keel_ranges_next_frame(raw_)); }

    // These three call `copy(const keel_range_move &)` for each move.
    template <class Copy> keel_step defragment(keel_budget budget, Copy copy) {
        return detail::result<keel_step>(keel_ranges_defragment, raw_, budget, call<Copy>, &copy);
    }
    template <class Copy> keel_step begin_moves(keel_budget budget, Copy copy) {
        return detail::result<keel_step>(keel_ranges_begin_moves, raw_, budget, call<Copy>, &copy);
    }
    template <class Copy> void make_room(std::uint64_t size, std::uint64_t align, Copy copy) {
        detail::check(keel_ranges_make_room(raw_, size, align, call<Copy>, &copy));
    }

    keel_move_outcome confirm(const keel_range_move &pending) {
        return detail::result<keel_move_outcome>(keel_ranges_confirm, raw_, pending);
    }
    void cancel(const keel_range_move &pending) { detail::check(keel_ranges_cancel(raw_, pending)); }

    keel_defrag_stats defrag_stats() const {
        return detail::result<keel_defrag_stats>(keel_ranges_defrag_stats, raw_);
    }
    keel_ranges raw() const noexcept { return raw_; }

private:
    template <class Copy>
    static constexpr keel_range_move_fn call = detail::call_with_move<Copy, keel_range_move>;

    keel_ranges raw_;
};

// Tags and frames ----------------------------------------------------------------------------------

// A name that memory is counted under. Making one takes a lock, and copying one is free.
class tag final {
public:
    explicit tag(const char *name) : raw_(detail::result<keel_tag>(keel_tag_named, name)) {}
    explicit tag(keel_tag handle) noexcept : raw_(handle) {}
    static tag current() { return tag(detail::result<keel_tag>(keel_tag_current)); }

    keel_usage usage() const { return detail::result<keel_usage>(keel_tag_usage, raw_); }
    keel_usage last_frame() const { return detail::result<keel_usage>(keel_tag_last_frame, raw_); }

    void warn_above(std::size_t bytes) const { detail::check(keel_tag_warn_above(raw_, bytes)); }
    void fail_above(std::size_t bytes) const { detail::check(keel_tag_fail_above(raw_, bytes)); }
    void lift_limit() const { detail::check(keel_tag_lift_limit(raw_)); }

    keel_tag raw() const noexcept { return raw_; }
    friend bool operator==(tag a, tag b) noexcept { return a.raw_.number == b.raw_.number; }
    friend bool operator!=(tag a, tag b) noexcept { return !(a == b); }

private:
    keel_tag raw_;
};

// Has Keel's malloc, and so `new`, count under tags. False if the program has another malloc, or a
// second thread has allocated already.
[[nodiscard]] inline bool count_malloc() noexcept { return keel_count_malloc() == KEEL_OK; }

// Keeps a tag entered on this thread while it lives.
class tag_scope final : detail::immovable {
public:
    [[nodiscard]] explicit tag_scope(tag entered) : tag_(entered.raw()) {
        detail::check(keel_tag_enter(tag_));
    }
    ~tag_scope() { detail::warn(keel_tag_leave(tag_)); }

private:
    keel_tag tag_;
};

// Ends a frame, and prints a warning for each tag that broke its limit.
inline void end_frame() { detail::check(keel_end_frame(nullptr, nullptr)); }

// Calls `on_warning(keel::tag, const char *message)` instead of printing.
template <class OnWarning> void end_frame(OnWarning on_warning) {
    auto tell = [&](keel_tag broke, const char *message) { on_warning(tag(broke), message); };
    detail::check(keel_end_frame(detail::call<decltype(tell), keel_tag, const char *>, &tell));
}

// Does upkeep for up to this long. A frame that is late may pass a negative time.
template <class Count, class Unit> void idle(std::chrono::duration<Count, Unit> spare) {
    // In floating point, where no duration overflows.
    const double count = std::chrono::duration<double, std::nano>(spare).count();
    detail::check(keel_idle(count >= 1e19 ? UINT64_MAX : count > 0 ? static_cast<std::uint64_t>(count) : 0));
}

inline std::size_t trim(std::size_t max_bytes = SIZE_MAX) {
    return detail::result<std::size_t>(keel_trim, max_bytes);
}

} // namespace keel
