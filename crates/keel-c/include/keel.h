// Keel's allocators and tags, for C99 and later. The manual is docs/c.md, and keel.hpp is for C++.
//
// - A handle is a small value that may be copied. All zeroes are a null handle. A call refuses one
//   that is null, stale or another allocator's, but cannot see that one was never initialised.
// - A call that fails changes nothing, and zeroes its result. It gives a keel_status, or a null
//   pointer and then keel_last_status. keel_last_message says why.
// - An allocator serves one thread at a time, which may be any. Calls that "only read" it may run on
//   several at once. The calls that name no allocator are for any thread.
// - A call takes constant time but for the bytes that it writes, unless it says otherwise.
//
// SPDX-License-Identifier: MIT OR Apache-2.0

#pragma once

// Written by cbindgen. Change the Rust source, and run `cargo xtask c-header`.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The most frames that a ring can have.
#define KEEL_MAX_FRAMES 16

// The most tags that one thread can have entered at once.
#define KEEL_MAX_TAG_DEPTH 64

// How a call ended. After an error nothing has changed, and `keel_last_message` says why.
typedef enum keel_status {
    // The call did what was asked.
    KEEL_OK = 0,
    // Too few bytes are left.
    KEEL_ERROR_FULL = 1,
    // Enough bytes are left, but no hole holds the request.
    KEEL_ERROR_FRAGMENTED = 2,
    // There are as many blocks, tags or entered tags as there can be.
    KEEL_ERROR_TOO_MANY = 3,
    // The OS, or a tag's budget, would not give the memory.
    KEEL_ERROR_REFUSED = 4,
    // A size, or a count times a size, is too large to count.
    KEEL_ERROR_OVERFLOW = 5,
    // The alignment is not a power of two. For ranges, it is 0.
    KEEL_ERROR_ALIGNMENT = 6,
    // Another argument is not one of those that the call takes.
    KEEL_ERROR_ARGUMENT = 7,
    // A handle is all zeroes, or a pointer that the call needs is null.
    KEEL_ERROR_NULL = 8,
    // What the handle or pointer names was freed, released or destroyed before.
    KEEL_ERROR_STALE = 9,
    // The handle or pointer belongs to another allocator.
    KEEL_ERROR_FOREIGN = 10,
    // The call is out of order, as when a marker or a tag is released before a newer one.
    KEEL_ERROR_ORDER = 11,
    // A callback called the allocator that is calling it.
    KEEL_ERROR_BUSY = 12,
    // A fault in Keel, which was stopped before it reached the caller. Please report it.
    KEEL_ERROR_INTERNAL = 13,
} keel_status;

// What became of a range whose move was confirmed.
typedef enum keel_move_outcome {
    // It was written meanwhile, so it is still at its old offset.
    KEEL_STAYED = 0,
    // It is at its new offset.
    KEEL_MOVED = 1,
    // It was freed meanwhile.
    KEEL_FREED = 2,
} keel_move_outcome;

// A name, which the call copies.
typedef const char *keel_name;

// Private to Keel: free bytes that the inline functions may hand out, in multiples of 8.
typedef struct keel_room {
    uint64_t serial;
    uint8_t *low;
    uint8_t *high;
} keel_room;

// Private to Keel: the part of an allocator that the inline functions use.
typedef struct keel_slot {
    struct keel_room up;
    struct keel_room down;
} keel_slot;

// Private to Keel: what every handle of an allocator holds.
typedef struct keel_id {
    struct keel_slot *slot;
    uint64_t serial;
} keel_id;

// A heap whose blocks move, a few in each frame, so that it never stays fragmented.
typedef struct keel_heap {
    struct keel_id id;
} keel_heap;

// Names a block of a heap, wherever it moves. Once the block is freed it is dead for ever.
typedef struct keel_handle {
    uint32_t owner;
    uint32_t index;
    uint32_t generation;
} keel_handle;

// The most that one step of defragmenting may do. A field that is 0 sets no limit, but a step whose
// budget is all zeroes moves nothing. To compact everything at once, allow `SIZE_MAX` bytes.
typedef struct keel_budget {
    // Bytes copied. This also limits the step's other work.
    size_t bytes;
    // Blocks moved.
    size_t moves;
    // No move starts after this long.
    uint64_t nanoseconds;
} keel_budget;

// A block of a heap that has just moved.
typedef struct keel_heap_move {
    // The block.
    struct keel_handle handle;
    // Where it was. Those bytes are no longer its own.
    const void *from;
    // Where it is.
    void *to;
    // Its size, rounded up to 16.
    size_t size;
} keel_heap_move;

// Hears of a move. It must return, with no exception or `longjmp`, and cannot call its heap.
typedef void (*keel_heap_move_fn)(void *user, const struct keel_heap_move *moved);

// What one step of defragmenting did.
typedef struct keel_step {
    // The moves made.
    size_t moves;
    // The bytes copied.
    size_t bytes;
    // The blocks that stay in place because they cannot move within this budget.
    size_t too_large;
    // Whether the blocks are as compact as they can be.
    bool settled;
} keel_step;

// An allocator's use of its memory, in bytes.
typedef struct keel_stats {
    // Taken by blocks now, with their padding.
    size_t used;
    // The most that `used` has been.
    size_t peak;
    // Usable without asking the OS.
    size_t committed;
    // The most that `used` can be.
    size_t capacity;
} keel_stats;

// How full and how fragmented a heap or a range allocator is.
typedef struct keel_defrag_stats {
    // How many blocks there are.
    uint64_t blocks;
    // The bytes in blocks, with those held for moves and for frames in flight.
    uint64_t used;
    // The bytes in holes.
    uint64_t free;
    // The largest hole, or one that is within 2% of it.
    uint64_t largest_hole;
    // Where the last block ends.
    uint64_t top;
    // The bytes that all steps so far have copied.
    uint64_t bytes_moved;
} keel_defrag_stats;

// Blocks of one size that never move, and are freed in any order.
typedef struct keel_pool {
    struct keel_id id;
} keel_pool;

// Names one block of a pool. Unlike a pointer, it is dead for ever once the block is freed.
typedef struct keel_key {
    uint32_t owner;
    uint32_t index;
    uint64_t generation;
} keel_key;

// Hands out offsets in a GPU buffer or a file, which it never touches, and plans the moves that keep
// them compact.
typedef struct keel_ranges {
    struct keel_id id;
} keel_ranges;

// Names a range, wherever it moves. Once the range is freed it is dead for ever.
typedef struct keel_range {
    uint32_t owner;
    uint32_t index;
    uint32_t generation;
} keel_range;

// Where a range is.
typedef struct keel_span {
    // Its first offset.
    uint64_t offset;
    // How many offsets it has.
    uint64_t size;
} keel_span;

// A copy for the caller to make.
typedef struct keel_range_move {
    // The range.
    struct keel_range range;
    // Its old offset.
    uint64_t from;
    // Its new offset.
    uint64_t to;
    // How many bytes to copy.
    uint64_t size;
    // Private to Keel.
    uint64_t ticket;
} keel_range_move;

// Makes or starts a copy. It must return, with no exception or `longjmp`, and cannot call its allocator.
typedef void (*keel_range_move_fn)(void *user, const struct keel_range_move *planned);

// Memory that lasts a number of frames: that many stacks, used in turn.
typedef struct keel_ring {
    struct keel_id id;
} keel_ring;

// Bump allocation for blocks that are freed together, or one end of a double stack.
typedef struct keel_stack {
    struct keel_id id;
} keel_stack;

// Two stacks in one range of memory, which fail only when they meet. One thread uses both.
typedef struct keel_double_stack {
    // The end that grows upward.
    struct keel_stack bottom;
    // The end that grows downward.
    struct keel_stack top;
} keel_double_stack;

// A position in a stack to rewind to.
typedef struct keel_marker {
    struct keel_stack stack;
    uint64_t number;
} keel_marker;

// A name that memory is counted under. Equal names give equal tags, on every thread.
typedef struct keel_tag {
    uint64_t number;
} keel_tag;

// What a tag holds, in bytes.
typedef struct keel_usage {
    // Held now.
    size_t live;
    // The most that `live` has been.
    size_t peak;
    // How many times a block was allocated or resized.
    size_t calls;
} keel_usage;

// Hears that a tag broke its limit. The message lasts for the call. It must return, with no exception
// or `longjmp`.
typedef void (*keel_warning_fn)(void *user, struct keel_tag tag, const char *message);

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The code of this thread's last call that failed. A call that succeeds leaves it as it is.
enum keel_status keel_last_status(void);

// Why this thread's last call that failed did so. The text is never null, and lasts until another
// call fails on this thread.
const char *keel_last_message(void);

// Makes a heap with room for `capacity` bytes of blocks, or with 0 one that grows up to 1 GiB. Only
// the pages that it touches cost memory. `name` is for messages, and may be null.
enum keel_status keel_heap_create(keel_name name, size_t capacity, struct keel_heap *heap);

// Frees the heap and all its blocks.
enum keel_status keel_heap_destroy(struct keel_heap heap);

// Allocates `size` zeroes, which keep their alignment wherever they move. No other block moves.
enum keel_status keel_heap_alloc(struct keel_heap heap,
                                 size_t size,
                                 size_t align,
                                 struct keel_handle *handle);

// Frees a block, pinned or not.
enum keel_status keel_heap_free(struct keel_heap heap, struct keel_handle handle);

// Allocates `size` zeroes that never move, for code that keeps a pointer and no handle. Gives their
// address, or null. The block takes 16 bytes more, or `align` more if that is larger.
void *keel_heap_alloc_pinned(struct keel_heap heap, size_t size, size_t align);

// Frees a block of `keel_heap_alloc_pinned`. A second free is refused, unless the address has been
// handed out again since.
enum keel_status keel_heap_free_pinned(struct keel_heap heap, void *block);

// Where the block is now, for reading and writing, or null. Unless the block is pinned, the pointer
// lasts until it is resized, or the heap is next defragmented or makes room. `size` may be null.
void *keel_heap_get(struct keel_heap heap, struct keel_handle handle, size_t *size);

// As `keel_heap_get`, for reading alone. This only reads the heap, and does not cancel the move of a
// large block that is copied over several steps.
const void *keel_heap_read(struct keel_heap heap,
                           struct keel_handle handle,
                           size_t *size);

// Takes time that grows with `size`. It gives the block that size, and fills what is new with zeroes.
// The block moves if it has to, unless it is pinned. No other block moves. An empty block has no
// place, so a pinned one can neither become empty nor stop being so.
enum keel_status keel_heap_resize(struct keel_heap heap,
                                  struct keel_handle handle,
                                  size_t size);

// Keeps the block where it is, until it has been unpinned as often as pinned. Gives its address,
// or null.
void *keel_heap_pin(struct keel_heap heap, struct keel_handle handle);

// Takes away one pin, if the block has any.
enum keel_status keel_heap_unpin(struct keel_heap heap, struct keel_handle handle);

// One step: moves blocks within the budget, and gives back a slice of the idle pages. Call it once a
// frame. `on_move` and `step` may be null.
enum keel_status keel_heap_defragment(struct keel_heap heap,
                                      struct keel_budget budget,
                                      keel_heap_move_fn on_move,
                                      void *user,
                                      struct keel_step *step);

// Takes time that grows with the number of blocks and the bytes that move, so it suits a loading
// screen. It moves blocks until a request for `size` bytes at `align` succeeds. `on_move` may be null.
enum keel_status keel_heap_make_room(struct keel_heap heap,
                                     size_t size,
                                     size_t align,
                                     keel_heap_move_fn on_move,
                                     void *user);

// The heap's use of its memory. This only reads the heap.
enum keel_status keel_heap_stats(struct keel_heap heap, struct keel_stats *stats);

// How fragmented the heap is. This only reads the heap.
enum keel_status keel_heap_defrag_stats(struct keel_heap heap, struct keel_defrag_stats *stats);

// Takes time that grows with `bytes`. It touches the first that many (`SIZE_MAX` for all), so that
// using them takes no page fault.
enum keel_status keel_heap_prefault(struct keel_heap heap, size_t bytes);

// As `keel_heap_prefault`, for the tables of this many blocks.
enum keel_status keel_heap_prefault_blocks(struct keel_heap heap, size_t blocks);

// Takes time that grows with `max_bytes`. It gives up to that much of the pages above the last block
// back to the OS now. `given` may be null.
enum keel_status keel_heap_trim(struct keel_heap heap,
                                size_t max_bytes,
                                size_t *given);

// Makes a pool of exactly `capacity` blocks, or with 0 one that grows up to 1 GiB. Each block takes
// at least a pointer's size, and 8 more bytes in a table. `name` is for messages, and may be null.
enum keel_status keel_pool_create(keel_name name,
                                  size_t size,
                                  size_t align,
                                  size_t capacity,
                                  struct keel_pool *pool);

// Frees the pool and all its blocks.
enum keel_status keel_pool_destroy(struct keel_pool pool);

// A block whose bytes are not set, or null.
void *keel_pool_alloc(struct keel_pool pool);

// Frees a block. A second free is refused, unless the address has been handed out again since: only
// a key can tell that.
enum keel_status keel_pool_free(struct keel_pool pool, void *block);

// The key of a live block. This only reads the pool.
enum keel_status keel_pool_key(struct keel_pool pool, const void *block, struct keel_key *key);

// The key's block, or null. This only reads the pool.
void *keel_pool_get(struct keel_pool pool, struct keel_key key);

// Takes time that grows with the free blocks that it passes. It finds the next live block above
// `after`, which may have been freed, or with null the first. At the end `next` is null. This only
// reads the pool.
enum keel_status keel_pool_next(struct keel_pool pool, const void *after, void **next);

// The bytes that the blocks use, without the table. This only reads the pool.
enum keel_status keel_pool_stats(struct keel_pool pool, struct keel_stats *stats);

// Takes time that grows with `bytes`. It touches the first that many of the blocks (`SIZE_MAX` for
// all), and their part of the table, so that using them takes no page fault.
enum keel_status keel_pool_prefault(struct keel_pool pool, size_t bytes);

// Does a bounded slice of the work of finding free pages and giving them back, as each free does. Call it
// once a frame on a pool that may get no more frees after a spike.
enum keel_status keel_pool_upkeep(struct keel_pool pool);

// Takes time that grows with `max_bytes`. It gives up to that much of the free pages back to the OS.
// Between live blocks, those are whole stretches of 64 KiB. `given` may be null.
enum keel_status keel_pool_trim(struct keel_pool pool,
                                size_t max_bytes,
                                size_t *given);

// Makes an allocator of the offsets below `capacity`, for up to `max_ranges` at once. For Vulkan,
// `granularity` is `bufferImageGranularity`, and otherwise 0. `name` is for messages, and may be null.
enum keel_status keel_ranges_create(keel_name name,
                                    uint64_t capacity,
                                    size_t max_ranges,
                                    uint64_t granularity,
                                    struct keel_ranges *ranges);

// Frees the allocator, with its ranges and its pending moves.
enum keel_status keel_ranges_destroy(struct keel_ranges ranges);

// Takes `size` offsets, of which the first is a multiple of `align`. That is any number above 0, such
// as a vertex's stride, and holds wherever the range moves.
enum keel_status keel_ranges_alloc(struct keel_ranges ranges,
                                   uint64_t size,
                                   uint64_t align,
                                   struct keel_range *range);

// As `keel_ranges_alloc`, for an image with optimal tiling, which shares no page of the granularity
// with the other kind.
enum keel_status keel_ranges_alloc_optimal(struct keel_ranges ranges,
                                           uint64_t size,
                                           uint64_t align,
                                           struct keel_range *range);

// Frees a range. Its offsets are held until its pending move has ended, and for the frames in flight.
enum keel_status keel_ranges_free(struct keel_ranges ranges,
                                  struct keel_range range);

// Where the range is now. This only reads the allocator.
enum keel_status keel_ranges_get(struct keel_ranges ranges,
                                 struct keel_range range,
                                 struct keel_span *span);

// As `keel_ranges_get`, for a caller who will write the range. If a move of it is pending, that copy
// may miss the write, so confirming the move leaves the range where it is.
enum keel_status keel_ranges_get_for_write(struct keel_ranges ranges,
                                           struct keel_range range,
                                           struct keel_span *span);

// Sets whether the range must stay where it is. A move of it that is pending is still the caller's.
enum keel_status keel_ranges_set_pinned(struct keel_ranges ranges,
                                        struct keel_range range,
                                        bool pinned);

// Adds offsets at the top, up to `capacity`. If there are that many already, it does nothing.
enum keel_status keel_ranges_grow(struct keel_ranges ranges, uint64_t capacity);

// Gives up free offsets at the top, down to `min_capacity`, and says what the capacity is then.
enum keel_status keel_ranges_shrink(struct keel_ranges ranges,
                                    uint64_t min_capacity,
                                    uint64_t *capacity);

// Takes time that grows with the ranges that a lower number releases. From now on, offsets that are
// given up stay unused until the `frames`th call of `keel_ranges_next_frame`. The default is 0.
enum keel_status keel_ranges_set_frames_in_flight(struct keel_ranges ranges, uint32_t frames);

// Takes time that grows with the ranges that one earlier frame gave up, and frees them. Call it as
// each frame begins, once the GPU has finished the oldest frame in flight.
enum keel_status keel_ranges_next_frame(struct keel_ranges ranges);

// One step of compaction. `copy` must make each move at once and in order, as `memmove` does, since
// its two ranges may overlap unless there are frames in flight. `step` may be null.
enum keel_status keel_ranges_defragment(struct keel_ranges ranges,
                                        struct keel_budget budget,
                                        keel_range_move_fn copy,
                                        void *user,
                                        struct keel_step *step);

// One step of compaction, for copies that take time. `start` should keep each move and start its copy,
// whose two ranges never overlap. The range stays at its old offset until the move is confirmed. Up
// to 4096 moves are pending at once. `step` may be null.
enum keel_status keel_ranges_begin_moves(struct keel_ranges ranges,
                                         struct keel_budget budget,
                                         keel_range_move_fn start,
                                         void *user,
                                         struct keel_step *step);

// Says that a pending move's copy is done. `outcome` may be null.
enum keel_status keel_ranges_confirm(struct keel_ranges ranges,
                                     struct keel_range_move pending,
                                     enum keel_move_outcome *outcome);

// Ends a pending move with its range at the old offset. The others still compact.
enum keel_status keel_ranges_cancel(struct keel_ranges ranges, struct keel_range_move pending);

// Takes time that grows with the number of ranges and the bytes that move, so it suits a loading
// screen. It has `copy` move ranges, as `keel_ranges_defragment` does, until a request for `size`
// offsets at `align` succeeds. With frames in flight it moves nothing.
enum keel_status keel_ranges_make_room(struct keel_ranges ranges,
                                       uint64_t size,
                                       uint64_t align,
                                       keel_range_move_fn copy,
                                       void *user);

// How full and how fragmented the offsets are. This only reads the allocator.
enum keel_status keel_ranges_defrag_stats(struct keel_ranges ranges,
                                          struct keel_defrag_stats *stats);

// Makes a ring whose blocks last until the `frames`th flip. Each frame has exactly `capacity` bytes,
// or with 0 they share 1 GiB equally. `name` is for messages, and may be null.
enum keel_status keel_ring_create(keel_name name,
                                  size_t frames,
                                  size_t capacity,
                                  struct keel_ring *ring);

// Frees the ring and all its blocks.
enum keel_status keel_ring_destroy(struct keel_ring ring);

// `keel_ring_alloc` as a function of the library, for languages that cannot use an inline one.
void *keel_ring_alloc_slow(struct keel_ring ring, size_t size, size_t align);

// Begins the next frame, in the memory of the oldest one. The pages of a spike go back to the OS
// within seconds.
enum keel_status keel_ring_flip(struct keel_ring ring);

// The present frame's figures. `peak` is that of all frames so far.
enum keel_status keel_ring_stats(struct keel_ring ring, struct keel_stats *stats);

// Takes time that grows with `bytes`. It touches the first that many of every frame (`SIZE_MAX` for
// all), so that using them takes no page fault.
enum keel_status keel_ring_prefault(struct keel_ring ring, size_t bytes);

// Takes time that grows with `max_bytes`. It gives up to that much of the frames' free pages back to
// the OS. `given` may be null.
enum keel_status keel_ring_trim(struct keel_ring ring,
                                size_t max_bytes,
                                size_t *given);

// Makes a stack of exactly `capacity` bytes, or with 0 one that grows up to 1 GiB. Only the pages
// that it touches cost memory. `name` is for messages, and may be null.
enum keel_status keel_stack_create(keel_name name, size_t capacity, struct keel_stack *stack);

// Frees the stack and all its blocks.
enum keel_status keel_stack_destroy(struct keel_stack stack);

// As `keel_stack_create`, with the capacity shared by two ends.
enum keel_status keel_double_stack_create(keel_name name,
                                          size_t capacity,
                                          struct keel_double_stack *stack);

// Frees both ends and all their blocks.
enum keel_status keel_double_stack_destroy(struct keel_double_stack stack);

// `keel_stack_alloc` as a function of the library, for languages that cannot use an inline one.
void *keel_stack_alloc_slow(struct keel_stack stack, size_t size, size_t align);

// Frees every block and cancels every marker. The pages of a spike go back to the OS within
// seconds. Those that every frame has been using stay until a reset or a rewind finds them unused.
enum keel_status keel_stack_reset(struct keel_stack stack);

// Marks the present top. Markers are released newest first, by a rewind or by `keel_stack_unmark`.
enum keel_status keel_stack_mark(struct keel_stack stack, struct keel_marker *marker);

// As `keel_stack_mark`, for the start of a scope. Releasing this marker also releases the plain ones
// that were left open since, as by an exception, in time that grows with their number.
enum keel_status keel_stack_mark_scope(struct keel_stack stack,
                                       struct keel_marker *marker);

// Frees every block that was allocated since the marker, and releases the marker.
enum keel_status keel_stack_rewind(struct keel_stack stack, struct keel_marker marker);

// Releases the marker, and keeps the blocks that were allocated since.
enum keel_status keel_stack_unmark(struct keel_stack stack, struct keel_marker marker);

// For an end, `committed` and `capacity` are those of the whole double stack.
enum keel_status keel_stack_stats(struct keel_stack stack, struct keel_stats *stats);

// Takes time that grows with `bytes`. It touches the first that many (`SIZE_MAX` for all), so that
// using them takes no page fault.
enum keel_status keel_stack_prefault(struct keel_stack stack, size_t bytes);

// Takes time that grows with `max_bytes`. It gives up to that much of the free pages back to the OS.
// `given` may be null.
enum keel_status keel_stack_trim(struct keel_stack stack,
                                 size_t max_bytes,
                                 size_t *given);

// The tag with this name, which must be UTF-8. It is made if there is none, and lasts for good. This
// takes a lock, so keep the result.
enum keel_status keel_tag_named(keel_name name,
                                struct keel_tag *tag);

// Has Keel's `malloc` count its blocks under tags from now on, which makes it slower. Call it before a
// second thread allocates, or it fails with `KEEL_ERROR_ORDER`. It fails with `KEEL_ERROR_FOREIGN` if
// the program's `malloc` is not that of the libkeel_malloc.so which was installed with this library.
enum keel_status keel_count_malloc(void);

// Makes this the thread's tag. An allocator that is made meanwhile counts under it for life, and so
// does each block of `malloc` after `keel_count_malloc`.
enum keel_status keel_tag_enter(struct keel_tag tag);

// Puts back the thread's tag from before this one, which must be the last that it entered.
enum keel_status keel_tag_leave(struct keel_tag tag);

// The tag that this thread allocates under now. Pass it to a worker to count its work too.
enum keel_status keel_tag_current(struct keel_tag *tag);

// Takes time that grows with the number of threads. It says what the tag holds now.
enum keel_status keel_tag_usage(struct keel_tag tag, struct keel_usage *usage);

// What the tag held at the last `keel_end_frame`, with the peak and the calls of that frame.
enum keel_status keel_tag_last_frame(struct keel_tag tag, struct keel_usage *usage);

// Takes time that grows with the number of threads. From now on, each frame in which the tag holds
// more than `bytes` ends with a warning.
enum keel_status keel_tag_warn_above(struct keel_tag tag, size_t bytes);

// As `keel_tag_warn_above`, but an allocation that would take the tag above `bytes` also fails.
enum keel_status keel_tag_fail_above(struct keel_tag tag, size_t bytes);

// Takes time that grows with the number of threads. It lifts the tag's limit.
enum keel_status keel_tag_lift_limit(struct keel_tag tag);

// Ends a frame, in time that grows with the running threads and the tags that they use. It closes the
// tags' figures, and does one bounded step of upkeep. Each broken limit goes to `on_warning`, or if
// that is null to standard error.
enum keel_status keel_end_frame(keel_warning_fn on_warning,
                                void *user);

// Does upkeep for up to this long, and returns as soon as there is none left. It gives back the pages
// that have been idle for a second or two, and brings in those that the next frames will want. Call it
// with the time that each frame has to spare.
enum keel_status keel_idle(uint64_t nanoseconds);

// Takes time that grows with the bytes that it gives back. It gives up to `max_bytes` of the pages
// that Keel's allocators have left back to the OS now, as after a level is unloaded. `given` may be null.
enum keel_status keel_trim(size_t max_bytes,
                           size_t *given);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#ifdef __cplusplus
#define KEEL_CAST(type, value) reinterpret_cast<type>(value)
#define KEEL_NULL nullptr
#else
#define KEEL_CAST(type, value) ((type)(value))
#define KEEL_NULL NULL
#endif

#ifdef __GNUC__
#define KEEL_LIKELY(condition) __builtin_expect(!!(condition), 1)
#else
#define KEEL_LIKELY(condition) (condition)
#endif

// Private to Keel: takes a block from the room that the allocator has lent, if it can. Every request
// that it leaves, the wrong ones too, goes to the library.
static inline bool keel_bump(keel_id id, size_t size, size_t align, void **block) {
    // A room's ends are multiples of 8, and so is what a block takes. That is 0 for a size of 0 and
    // for one that overflows, and `taken - 1` is then larger than any room.
    const size_t grain = 8;
    const size_t taken = (size + (grain - 1)) & ~(grain - 1);
    if (!KEEL_LIKELY(id.slot != KEEL_NULL && align != 0 && (align & (align - 1)) == 0)) {
        return false;
    }
    if (KEEL_LIKELY(id.slot->up.serial == id.serial)) {
        uint8_t *const low = id.slot->up.low;
        const size_t left = KEEL_CAST(uintptr_t, id.slot->up.high) - KEEL_CAST(uintptr_t, low);
        const size_t padding = (0 - KEEL_CAST(uintptr_t, low)) & (align - 1) & ~(grain - 1);
        if (KEEL_LIKELY(taken - 1 < left && padding <= left - taken)) {
            *block = low + padding;
            id.slot->up.low = low + padding + taken;
            return true;
        }
    } else if (id.slot->down.serial == id.serial) {
        uint8_t *const high = id.slot->down.high;
        const size_t left = KEEL_CAST(uintptr_t, high) - KEEL_CAST(uintptr_t, id.slot->down.low);
        const size_t padding = (KEEL_CAST(uintptr_t, high) - taken) & (align - 1) & ~(grain - 1);
        if (KEEL_LIKELY(taken - 1 < left && padding <= left - taken)) {
            *block = id.slot->down.high = high - taken - padding;
            return true;
        }
    }
    return false;
}

// A block whose bytes are not set, or null. It takes a multiple of 8 bytes, and at least 8.
static inline void *keel_stack_alloc(keel_stack stack, size_t size, size_t align) {
    void *block = KEEL_NULL;
    return keel_bump(stack.id, size, align, &block) ? block
                                                    : keel_stack_alloc_slow(stack, size, align);
}

// As `keel_stack_alloc`, in the present frame.
static inline void *keel_ring_alloc(keel_ring ring, size_t size, size_t align) {
    void *block = KEEL_NULL;
    return keel_bump(ring.id, size, align, &block) ? block : keel_ring_alloc_slow(ring, size, align);
}

// The size of an array. If that overflows it is `SIZE_MAX`, which every allocator refuses.
static inline size_t keel_array_size(size_t count, size_t size) {
    return size != 0 && count > SIZE_MAX / size ? SIZE_MAX : count * size;
}

#undef KEEL_CAST
#undef KEEL_NULL
#undef KEEL_LIKELY
