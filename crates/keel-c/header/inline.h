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
